import gc
import os
from importlib import import_module

from django.core.wsgi import get_wsgi_application

os.environ["DJANGO_SETTINGS_MODULE"] = "calibrate.settings"
application = get_wsgi_application()
import_module("calibrate.urls")
gc.freeze()  # Walking what start-up loaded would add 70 ms to any request that met a full collection.
