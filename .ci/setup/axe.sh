# axe-core, with which tests/test_every_page.py looks for accessibility faults.
axe="${XDG_CACHE_HOME:-$HOME/.cache}/calibrate-ci/axe"
[ -f "$axe/node_modules/axe-core/axe.min.js" ] || npm install --silent --no-audit --no-fund --prefix "$axe" axe-core@4.14.1
