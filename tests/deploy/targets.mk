DEPLOY := .cache/deploy
DEPLOY_CONDA = $(if $(shell command -v micromamba),micromamba,$(error this target needs micromamba on PATH, \
	to install its tools from conda-forge)) create -qy --override-channels -c conda-forge

.PHONY: test-install test-replicas test-manifests test-image

# A wheel, and the last commit through git+file://, each in a new environment.
test-install: $(DEV)
	$(BIN)/pytest -q tests/deploy/test_install.py $(ARGS)

# Two replicas behind nginx. NGINX_BINARY=/usr/sbin/nginx tries another build.
NGINX_BINARY ?= $(DEPLOY)/nginx/sbin/nginx
test-replicas: $(DEV) $(NGINX_BINARY)
	NGINX_BINARY=$(abspath $(NGINX_BINARY)) $(BIN)/pytest -q tests/deploy/test_replicas.py $(ARGS)

# deploy/, as Compose, a Kubernetes API server and promtool judge it.
PROMTOOL ?= $(or $(shell command -v promtool),$(DEPLOY)/prometheus/usr/bin/promtool)
test-manifests: $(DEV) $(DEPLOY)/tools/bin/kubectl $(PROMTOOL) valkey-server
	PATH="$(abspath $(DEPLOY)/tools/bin):$(abspath $(dir $(PROMTOOL))):$$PATH" VALKEY_SERVER=$(VALKEY_SERVER) \
		$(BIN)/pytest -q tests/deploy/test_manifests.py $(ARGS)

# The image, built and run by buildah as root. The base is Debian's Python, made by debootstrap so
# that no registry is needed, unless BASE names an image.
test-image: $(DEV) $(if $(BASE),,$(DEPLOY)/rootfs.tar)
	BASE=$(BASE) $(BIN)/pytest -q -rP --show-capture=stdout tests/deploy/test_image.py $(ARGS)

$(DEPLOY)/nginx/sbin/nginx:
	$(DEPLOY_CONDA) -p $(abspath $(DEPLOY)/nginx) nginx=1.31.1

$(DEPLOY)/tools/bin/kubectl:
	$(DEPLOY_CONDA) -p $(abspath $(DEPLOY)/tools) \
		docker-compose=5.5.1 kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16

# conda-forge's Prometheus has no promtool.
$(DEPLOY)/prometheus/usr/bin/promtool:
	$(if $(shell command -v apt-get),,$(error make test-manifests needs promtool on PATH))
	mkdir -p $(DEPLOY)/prometheus
	cd $(DEPLOY)/prometheus && apt-get download -qq prometheus && dpkg -x prometheus_*.deb . && rm prometheus_*.deb
	test -x $@ || (cd $(DEPLOY)/prometheus && apt-get download -qq promtool && dpkg -x promtool_*.deb .)

$(DEPLOY)/rootfs.tar:
	$(if $(shell command -v debootstrap),,$(error make test-image needs debootstrap on PATH, or an image in BASE))
	mkdir -p $(DEPLOY) && rm -rf $(DEPLOY)/rootfs
	debootstrap --variant=minbase --include=python3,python3-venv,ca-certificates trixie $(DEPLOY)/rootfs
	tar -C $(DEPLOY)/rootfs --exclude='*.deb' -cf $@.part . && rm -rf $(DEPLOY)/rootfs && mv $@.part $@
