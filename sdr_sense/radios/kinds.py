"""What a source may start with. Anything else is a recording."""

# Real radios, and the modules of `live` to try for each, in order.
ROUTES = {
    "rtlsdr": ("soapy", "librtlsdr", "pyrtlsdr"),
    "hackrf": ("soapy", "libhackrf"),
    "soapy": ("soapy",),
    "pyrtlsdr": ("pyrtlsdr",),
    "rtl_tcp": ("rtl_tcp",),
}

# Every kind, and the module whose `open_source(source, options)` opens it.
KINDS = {
    **dict.fromkeys(("", *ROUTES), "live"),
    "sim": "simulator",
}
