# For the inbox's tests: two browsers with their drivers, a proxy, and the desktop's notifications.
wanted=()
for pair in chromedriver:chromium-driver firefox-esr:firefox-esr nginx:nginx-light \
    notify-send:libnotify-bin dbus-daemon:dbus-daemon; do
    PATH="$PATH:/usr/sbin" command -v "${pair%:*}" >/dev/null || wanted+=("${pair#*:}")
done
if ((${#wanted[@]})); then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${wanted[@]}" >/dev/null
fi
if ! command -v geckodriver >/dev/null; then
    gecko_home="${TMPDIR:-/tmp}/sayso-ci-geckodriver"
    [ -x "$gecko_home/bin/geckodriver" ] || micromamba create -q -y -p "$gecko_home" -c conda-forge geckodriver
    export PATH="$PATH:$gecko_home/bin"
fi
