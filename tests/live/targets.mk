# `make test-live`: a real model, on llama.cpp and Ollama, through the gateway. The first run fetches 1.5 GB.
# ARGS=-s shows what the model says.
LIVE := .cache/live
LIVE_LLAMA := $(LIVE)/llama/bin/llama-server
LIVE_OLLAMA := $(LIVE)/ollama/bin/ollama
LIVE_WEIGHTS := $(LIVE)/weights/.fetched
LIVE_MODEL := $(LIVE)/smol.gguf
LIVE_AGENTS := $(LIVE)/agents/.installed

LIVE_CONDA = $(if $(shell command -v micromamba),micromamba,$(error make test-live needs micromamba on PATH, \
	to install llama.cpp and Ollama from conda-forge)) create -qy --override-channels -c conda-forge

.PHONY: test-live

test-live: $(LIVE_MODEL) $(LIVE_AGENTS) $(DEV)
	$(BIN)/pytest -q tests/live $(ARGS)

# A prefix each: Ollama crashes if it finds llama.cpp's libraries beside its own.
$(LIVE_LLAMA):
	$(LIVE_CONDA) -p $(abspath $(LIVE)/llama) 'llama.cpp=9222=cpu*'

$(LIVE_OLLAMA):
	$(LIVE_CONDA) -p $(abspath $(LIVE)/ollama) 'ollama=0.24.0=cpu*'

$(LIVE_WEIGHTS):
	python3 -m venv $(LIVE)/hub
	$(LIVE)/hub/bin/pip install -q huggingface-hub==2.8.0
	HF_HUB_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_UPDATE_CHECK=1 HF_HOME=$(LIVE)/hub/home $(LIVE)/hub/bin/hf download -q \
		HuggingFaceTB/SmolLM2-135M-Instruct --revision 12fd25f77366fa6b3b4b768ec3050bf629380bac --local-dir $(@D) \
		config.json generation_config.json model.safetensors \
		special_tokens_map.json tokenizer.json tokenizer_config.json
	touch $@

$(LIVE_MODEL): tests/live/Modelfile | $(LIVE_LLAMA) $(LIVE_OLLAMA) $(LIVE_WEIGHTS) $(DEV)
	$(BIN)/python -m tests.live.convert

$(LIVE_AGENTS): tests/live/agents-requirements.txt
	python3 -m venv $(@D)
	$(@D)/bin/pip install -q -r $<
	touch $@
