#!/bin/sh
# Installs this checkout as a service on 64-bit Raspberry Pi OS or Debian, 12 or later.
# Run it again to upgrade: the configuration and the history stay.
set -eu
umask 022

checkout=$(cd "$(dirname "$0")/.." && pwd)
home=/opt/sdr-sense
settings=/etc/sdr-sense

fail() {
    echo "Error: $1" >&2
    exit 2
}

check_system() {
    [ "$(id -u)" = 0 ] || fail "the installer needs root; run it with sudo"
    command -v apt-get >/dev/null || fail "this is not Debian or Raspberry Pi OS; see docs/service.md for the steps"
    # A 32-bit Raspberry Pi OS can run a 64-bit kernel, so uname would mislead.
    [ "$(getconf LONG_BIT)" = 64 ] || fail "this system is 32-bit; install the 64-bit Raspberry Pi OS"
    [ -f "$checkout/pyproject.toml" ] || fail "run deploy/install.sh from a whole checkout of sdr-sense"
}

install_packages() {
    apt-get update -qq
    # Without recommends: they bring SoapyRemote, which multicasts on every device search.
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        ca-certificates python3-venv soapysdr-module-hackrf soapysdr-module-rtlsdr
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        fail "sdr-sense needs Python 3.11 or later; upgrade to Debian or Raspberry Pi OS 12"
}

# Each release gets an environment of its own, so an upgrade that fails leaves the old one running.
install_program() {
    mkdir -p "$home"
    release=$(mktemp -d "$home/release-XXXXXX")
    trap 'rm -rf "$release"' EXIT
    trap 'exit 130' HUP INT TERM
    chmod 755 "$release"
    echo "Installing sdr-sense and its libraries. This takes a few minutes on a Pi."
    python3 -m venv "$release"
    # pyrtlsdr brings a librtlsdr that knows the RTL-SDR Blog V4, which Debian 12's does not.
    "$release/bin/pip" install --quiet --no-cache-dir --prefer-binary "${checkout}[pyrtlsdr,notify]"
    "$release/bin/sdr-sense" run sim --slots 50 >/dev/null 2>&1 ||
        fail "the new release does not run, so nothing was changed; try 'make demo' in the checkout to see why"
    trap - EXIT
    ln -sfn "$release" "$home/current"
    ln -sfn "$home/current/bin/sdr-sense" /usr/local/bin/sdr-sense
}

install_service() {
    getent group plugdev >/dev/null || groupadd --system plugdev
    getent passwd sdr-sense >/dev/null ||
        useradd --system --user-group --groups plugdev --home-dir /var/lib/sdr-sense --shell /usr/sbin/nologin sdr-sense
    install -d -o sdr-sense -g sdr-sense /var/lib/sdr-sense
    [ -e "$settings/config.yaml" ] || install -D -m 644 "$checkout/deploy/config.yaml" "$settings/config.yaml"
    [ -e "$settings/environment" ] || install -D -m 600 "$checkout/deploy/environment" "$settings/environment"
    install -D -m 644 -t /etc/udev/rules.d "$checkout"/hardware/*.rules
    install -D -m 644 -t /etc/modprobe.d "$checkout"/hardware/*.conf
    upgrade=$([ -e /etc/systemd/system/sdr-sense.service ] && echo yes || echo no)
    install -D -m 644 -t /etc/systemd/system "$checkout/deploy/sdr-sense.service"
}

# An upgrade leaves a service that was stopped or disabled as it is.
start_service() {
    if [ "$upgrade" = no ] && command -v systemctl >/dev/null; then
        systemctl --quiet enable sdr-sense
    fi
    if [ ! -d /run/systemd/system ]; then
        echo "systemd is not running here, so the service was not started."
        return
    fi
    if [ -S /run/udev/control ]; then
        udevadm control --reload
        udevadm trigger --subsystem-match=usb
    fi
    systemctl daemon-reload
    case "$upgrade $(systemctl is-active sdr-sense)" in
    no* | *" active" | *" activating")
        systemctl stop sdr-sense
        # Without waiting, since it cannot finish starting until a radio is plugged in.
        systemctl --no-block start sdr-sense
        ;;
    esac
}

check_system
install_packages
install_program
install_service
start_service
find "$home" -maxdepth 1 -name 'release-*' ! -path "$release" -exec rm -rf {} +

cat <<EOF
$(/usr/local/bin/sdr-sense --version) is installed.
  Settings:  $settings/config.yaml, then: sudo systemctl restart sdr-sense
  Health:    systemctl status sdr-sense
  Messages:  journalctl -u sdr-sense
  Ranking:   sdr-sense report /var/lib/sdr-sense/history.db
EOF
