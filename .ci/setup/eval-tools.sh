# Inspect, promptfoo and datasets: they write the files that tests/files imports, and load those that tests/gold exports.
eval_tools="${XDG_CACHE_HOME:-$HOME/.cache}/calibrate-ci/real-tools"
export EVAL_TOOLS="$eval_tools"
if [ ! -f "$eval_tools/ready" ]; then
  uv venv --quiet --clear "$eval_tools/python"
  uv pip install --quiet --python "$eval_tools/python/bin/python" inspect-ai==0.3.299 openai datasets
  micromamba create -y -q -p "$eval_tools/node" -c conda-forge 'nodejs>=24' >/dev/null
  (
    PATH="$eval_tools/node/bin:$PATH"
    # promptfoo's optional packages are gigabytes. Of them it needs only its database driver.
    add=(npm install --silent --no-audit --no-fund --omit=optional --prefix "$eval_tools")
    "${add[@]}" promptfoo@0.126.0
    libsql=$(node -p "require('$eval_tools/node_modules/libsql/package.json').version")
    "${add[@]}" "@libsql/linux-$(node -p process.arch)-gnu@$libsql"
  )
  touch "$eval_tools/ready"
fi
