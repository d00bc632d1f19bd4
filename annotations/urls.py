from allauth.account import views as allauth
from django.conf import settings
from django.urls import URLPattern, URLResolver, include, path, register_converter
from django.urls.converters import StringConverter
from django.views.generic import RedirectView

from annotations.projects import SLUG
from annotations.views import accounts, labelling


class ProjectSlug(StringConverter):
    regex = SLUG


register_converter(ProjectSlug, "project")

urlpatterns: list[URLPattern | URLResolver] = [
    path("", accounts.home, name="home"),
    path("join/<slug:secret>", accounts.join, name="join"),
    # Where allauth sends someone who has no password to change. A lead can make them a link.
    path("no-password", RedirectView.as_view(pattern_name="home"), name="account_set_password"),
    path("password/<slug:secret>", accounts.reset_password, name="reset_password"),
    path("sign-in", allauth.login, name="account_login"),
    path("sign-out", allauth.logout, name="account_logout"),
    path("password", accounts.change_password, name="account_change_password"),
    path("p/<project:slug>/label", labelling.page, name="label"),
    path("p/<project:slug>/label/step", labelling.step, name="label_step"),
    path("p/<project:slug>/label/<uuid:task>/differences", labelling.differences, name="label_differences"),
]
if settings.OIDC_URL:
    urlpatterns.append(path("", include("allauth.socialaccount.providers.openid_connect.urls")))
