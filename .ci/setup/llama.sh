# A real model server for tests/judging: llama.cpp from conda-forge, and SmolLM2-135M-Instruct converted for it.
# If either cannot be had, the tests that need them skip.
llama=${XDG_CACHE_HOME:-$HOME/.cache}/calibrate-tests/llama
{
  mkdir -p "$llama" &&
    { [ -x "$llama/env/bin/llama-server" ] ||
      micromamba create -y -q -p "$llama/env" -c conda-forge 'llama.cpp=*=cpu*' >/dev/null; } &&
    { [ -f "$llama/judge.gguf" ] ||
      uv run --quiet --no-project --with gguf --with huggingface_hub python tests/judging/fetch_model.py "$llama/judge.gguf"; }
} || echo "llama-server or its model could not be installed, so the tests that need them will skip." >&2
