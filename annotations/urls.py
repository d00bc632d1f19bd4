from allauth.account import views as allauth
from django.urls import path, register_converter
from django.urls.converters import StringConverter

from annotations.projects import SLUG
from annotations.views import accounts, labelling


class ProjectSlug(StringConverter):
    regex = SLUG


register_converter(ProjectSlug, "project")

urlpatterns = [
    path("", accounts.home, name="home"),
    path("join/<slug:secret>", accounts.join, name="join"),
    path("sign-in", allauth.login, name="account_login"),
    path("sign-out", allauth.logout, name="account_logout"),
    path("password", allauth.password_change, name="account_change_password"),
    path("p/<project:slug>/label", labelling.page, name="label"),
    path("p/<project:slug>/label/step", labelling.step, name="label_step"),
    path("p/<project:slug>/label/<uuid:task>/differences", labelling.differences, name="label_differences"),
]
