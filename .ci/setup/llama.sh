# A real model server for tests/judging: llama.cpp from conda-forge, and SmolLM2-135M-Instruct converted for it.
# The tests skip if the model cannot be downloaded.
llama=${XDG_CACHE_HOME:-$HOME/.cache}/calibrate-tests/llama
mkdir -p "$llama"
if [ ! -x "$llama/env/bin/llama-server" ]; then
  micromamba create -y -q -p "$llama/env" -c conda-forge 'llama.cpp=*=cpu*' >/dev/null
fi
if [ ! -f "$llama/judge.gguf" ]; then
  uv run --quiet --no-project --with gguf --with huggingface_hub python tests/judging/fetch_model.py "$llama/judge.gguf"
fi
