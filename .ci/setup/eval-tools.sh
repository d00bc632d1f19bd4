# Inspect and promptfoo, which write the files that tests/files/test_real_tools.py imports.
eval_tools="${XDG_CACHE_HOME:-$HOME/.cache}/calibrate-ci/eval-tools"
export INSPECT_PYTHON="$eval_tools/inspect/bin/python" PROMPTFOO="$eval_tools/node_modules/.bin/promptfoo"
if [ ! -x "$eval_tools/inspect/bin/inspect" ]; then
  uv venv --quiet --clear "$eval_tools/inspect"
  uv pip install --quiet --python "$INSPECT_PYTHON" inspect-ai openai
fi
if [ ! -x "$PROMPTFOO" ]; then
  # promptfoo's optional packages are gigabytes. Of them it needs only its database driver.
  npm install --silent --no-audit --no-fund --omit=optional --prefix "$eval_tools" promptfoo
  libsql=$(node -p "require('$eval_tools/node_modules/libsql/package.json').version")
  npm install --silent --no-audit --no-fund --omit=optional --prefix "$eval_tools" \
    "@libsql/linux-$(node -p process.arch)-gnu@$libsql"
fi
