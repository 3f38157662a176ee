"""Asking Windows who may do what with a file."""

from __future__ import annotations

import sys

if sys.platform == "win32":
    import ctypes
    import os
    from ctypes import byref, c_ulong, c_void_p, c_wchar_p

    _advapi, _kernel = (ctypes.WinDLL(name, use_last_error=True) for name in ("advapi32", "kernel32"))
    _OWNER_AND_ACCESS = 0x1 | 0x4
    _TOKEN_QUERY, _TOKEN_USER = 0x8, 1

    def descriptor_of(path: os.PathLike[str]) -> str:
        """Its owner and access list, in Microsoft's notation (SDDL). Raises OSError."""
        buffer, size, text = ctypes.create_string_buffer(1 << 17), c_ulong(), c_wchar_p()
        _check(_advapi.GetFileSecurityW(os.fspath(path), _OWNER_AND_ACCESS, buffer, len(buffer), byref(size)))
        convert = _advapi.ConvertSecurityDescriptorToStringSecurityDescriptorW
        _check(convert(buffer, 1, _OWNER_AND_ACCESS, byref(text), None))
        return _taken(text)

    def own_user() -> str:
        """The id of the user that this process runs as. Raises OSError."""
        token, buffer, size, text = c_void_p(), (c_void_p * 32)(), c_ulong(), c_wchar_p()
        _check(_advapi.OpenProcessToken(c_void_p(-1), _TOKEN_QUERY, byref(token)))  # -1 is this process
        try:
            _check(
                _advapi.GetTokenInformation(token, _TOKEN_USER, buffer, ctypes.sizeof(buffer), byref(size))
            )
        finally:
            _kernel.CloseHandle(token)
        _check(_advapi.ConvertSidToStringSidW(c_void_p(buffer[0]), byref(text)))
        return _taken(text)

    def _check(succeeded: int) -> None:
        if not succeeded:
            raise ctypes.WinError(ctypes.get_last_error())

    def _taken(text: c_wchar_p) -> str:
        value = text.value or ""
        _kernel.LocalFree(text)
        return value
