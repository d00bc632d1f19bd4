# The tools that tests/gold/test_consumers.py loads the exports into.
consumers="${XDG_CACHE_HOME:-$HOME/.cache}/calibrate-ci/consumers"
export CONSUMERS="$consumers"
if [ ! -f "$consumers/ready" ]; then
  uv venv --quiet --clear "$consumers/python"
  uv pip install --quiet --python "$consumers/python/bin/python" datasets inspect-ai
  # This promptfoo still runs on Node.js 20. Of its optional packages, which are gigabytes, it needs only libsql's.
  npm install --silent --no-audit --no-fund --omit=optional --prefix "$consumers" promptfoo@0.121.20
  libsql=$(node -p "require('$consumers/node_modules/libsql/package.json').version")
  npm install --silent --no-audit --no-fund --omit=optional --prefix "$consumers" \
    "@libsql/linux-$(node -p process.arch)-gnu@$libsql"
  touch "$consumers/ready"
fi
