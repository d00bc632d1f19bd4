"""Django settings. Everything that a deployment changes comes from the environment: see docs/deployment.md."""

import gc
import os
import secrets
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
from csp.constants import NONE, SELF
from filelock import FileLock
from platformdirs import user_data_path

# Reading rows makes millions of short-lived tuples, and by default every 700 start a collection.
gc.set_threshold(50_000)

PACKAGE = Path(__file__).resolve().parent
# A wheel carries templates and static files inside the package; a clone keeps them beside it.
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent

HOME = Path(os.environ.get("CALIBRATE_HOME") or user_data_path("calibrate")).expanduser().resolve()
HOME.mkdir(mode=0o700, parents=True, exist_ok=True)


def _private_file(name: str) -> Path:
    path = HOME / name
    if not path.exists():
        path.touch(mode=0o600)
    return path


def _stored_secret_key() -> str:
    with FileLock(HOME / "secret_key.lock"):
        path = _private_file("secret_key")
        if not path.stat().st_size:
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text().strip()


SECRET_KEY = os.environ.get("SECRET_KEY") or _stored_secret_key()
DEBUG = False

PUBLIC_URL = os.environ.get("CALIBRATE_URL", "").rstrip("/")
_public = urlsplit(PUBLIC_URL)
if PUBLIC_URL and (_public.scheme not in ("http", "https") or not _public.hostname or _public.path):
    raise SystemExit("CALIBRATE_URL must be a scheme and a host with no path, such as https://calibrate.example.com")
# Without a public URL any name may reach the server: nothing is served without credentials, and no mail is sent.
ALLOWED_HOSTS = [_public.hostname or "", "localhost", "127.0.0.1", "[::1]"] if PUBLIC_URL else ["*"]
CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"] if PUBLIC_URL else []
if _public.scheme == "https":
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = True
    SECURE_REDIRECT_EXEMPT = ["^healthz$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    # Whether the host's subdomains are HTTPS-only, and preloaded as such in browsers, is not an app's decision.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
    ALLAUTH_TRUSTED_PROXY_COUNT = 1
# Cookies ignore ports, so Django's default names would collide with other apps on localhost.
SESSION_COOKIE_NAME = "calibrate_session"
CSRF_COOKIE_NAME = "calibrate_csrf"
CSRF_FAILURE_VIEW = "annotations.views.errors.stale_form"
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        "img-src": [SELF, "data:"],
        "base-uri": [NONE],
        "form-action": [SELF],
        "frame-ancestors": [NONE],
        "object-src": [NONE],
    }
}

DATABASES: dict[str, Any]
if os.environ.get("DATABASE_URL"):
    DATABASES = {"default": dj_database_url.config(conn_max_age=None, conn_health_checks=True)}
    # Only the cursors of annotations.sql bind on the server, so only their statements are prepared.
    DATABASES["default"].setdefault("OPTIONS", {})["prepare_threshold"] = 0
else:
    DATABASES = {
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": _private_file("calibrate.sqlite3"),
            "CONN_MAX_AGE": None,
            "OPTIONS": {
                "timeout": 60,
                "transaction_mode": "IMMEDIATE",
                "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA cache_size=-32768",
            },
        }
    }
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "calibrate_cache",
        "OPTIONS": {"MAX_ENTRIES": 5000},
    }
}

INSTALLED_APPS = [
    "calibrate",
    "judges",
    "annotations",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "django_htmx",
    "django_tasks",
    "django_tasks_db",
]

REDIS_URL = os.environ.get("REDIS_URL", "")
TASKS = {"default": {"BACKEND": "django_tasks_rq.RQBackend" if REDIS_URL else "django_tasks_db.DatabaseBackend"}}
if REDIS_URL:
    INSTALLED_APPS += ["django_rq", "django_tasks_rq"]
    # Jobs keep their own leases, so RQ must not time them out.
    RQ_QUEUES = {"default": {"URL": REDIS_URL, "DEFAULT_TIMEOUT": -1}}
    RQ = {"JOB_CLASS": "django_tasks_rq.Job", "WORKER_CLASS": "rq.SimpleWorker"}

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "calibrate.compression.Middleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
]
ROOT_URLCONF = "calibrate.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "annotations.context.provider",
            ],
            "builtins": [
                "django.templatetags.static",
                "django.contrib.humanize.templatetags.humanize",
                "annotations.templatetags",
            ],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]
WHITENOISE_USE_FINDERS = True
DATA_UPLOAD_MAX_MEMORY_SIZE = 64 * 2**20
DATA_UPLOAD_MAX_NUMBER_FIELDS = 10_000  # The mapping preview posts four a column.
DATA_UPLOAD_MAX_NUMBER_FILES = 2000

AUTH_USER_MODEL = "annotations.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "NumericPassword")
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "home"
ACCOUNT_ADAPTER = "annotations.sign_in.Adapter"
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*"]
ACCOUNT_USER_MODEL_USERNAME_FIELD = None
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_LOGOUT_REDIRECT_URL = "account_login"

OIDC_URL = os.environ.get("CALIBRATE_OIDC_URL", "")
OIDC_NAME = os.environ.get("CALIBRATE_OIDC_NAME", "single sign-on")
SOCIALACCOUNT_ADAPTER = "annotations.sign_in.ProviderAdapter"
SOCIALACCOUNT_EMAIL_AUTHENTICATION = SOCIALACCOUNT_EMAIL_AUTHENTICATION_AUTO_CONNECT = True
# A form could not lead to the provider: the content security policy keeps forms on this site.
SOCIALACCOUNT_LOGIN_ON_GET = True
if OIDC_URL:
    INSTALLED_APPS.append("allauth.socialaccount.providers.openid_connect")
    _client = {
        "provider_id": "sso",
        "name": OIDC_NAME,
        "client_id": os.environ.get("CALIBRATE_OIDC_CLIENT_ID", ""),
        "secret": os.environ.get("CALIBRATE_OIDC_CLIENT_SECRET", ""),
        "settings": {"server_url": OIDC_URL, "oauth_pkce_enabled": True},
    }
    SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [_client]}}

USE_I18N = False
TIME_ZONE = "UTC"
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"},
        "json": {"()": "pythonjsonlogger.json.JsonFormatter", "fmt": "asctime,levelname,name,message", "style": ","},
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json" if PUBLIC_URL else "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    # A refused request is logged with its path, and an invitation's path is its secret.
    "loggers": {"django": {"handlers": [], "level": "ERROR"}},
}
