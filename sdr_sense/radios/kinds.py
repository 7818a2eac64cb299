"""What a source may start with. Anything else is a recording."""

# Radios that go by a name of their own, and SoapySDR's driver for each.
SOAPY_DRIVERS = {
    **{name: name for name in ("airspy", "airspyhf", "bladerf", "lime", "miri", "plutosdr", "sdrplay", "uhd")},
    "limesdr": "lime",
    "pluto": "plutosdr",
    "usrp": "uhd",
}

# Real radios, and the modules of `live` to try for each, in order.
ROUTES = {
    "rtlsdr": ("librtlsdr", "pyrtlsdr"),
    "hackrf": ("libhackrf",),
    "soapy": ("soapy",),
    "pyrtlsdr": ("pyrtlsdr",),
    "rtl_tcp": ("rtl_tcp",),
    **dict.fromkeys(SOAPY_DRIVERS, ("soapy",)),
}

# Every kind, and the module whose `open_source(source, options)` opens it.
KINDS = {
    **dict.fromkeys(("", *ROUTES), "live"),
    "sim": "simulator",
}
