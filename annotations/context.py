from django.conf import settings
from django.http import HttpRequest


def provider(request: HttpRequest) -> dict[str, str]:
    """The name of the OpenID provider, if there is one."""
    return {"provider": settings.OIDC_NAME if settings.OIDC_URL else ""}
