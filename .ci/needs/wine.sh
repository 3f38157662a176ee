# Wine, and the linker for the one library that it lacks. tests/support/wine.py builds the rest.
if [ "$(uname -m)" = x86_64 ] && ! { command -v wine && command -v x86_64-w64-mingw32-ld; } >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
        -o DPkg::Lock::Timeout=300 wine wine64 binutils-mingw-w64-x86-64 >/dev/null
fi
