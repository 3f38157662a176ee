# For tests/policy/test_shell_truth.py: its sandbox, its tracer, and programs of the table that Debian leaves out.
shell_packages=()
for pair in bwrap:bubblewrap strace:strace rg:ripgrep fdfind:fd-find gawk:gawk jq:jq tree:tree xxd:xxd file:file; do
    command -v "${pair%:*}" >/dev/null || shell_packages+=("${pair#*:}")
done
if ((${#shell_packages[@]})); then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${shell_packages[@]}" >/dev/null
fi
