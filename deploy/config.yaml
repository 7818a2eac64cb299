# The service's settings. Each key is an option of `sdr-sense run`; see `sdr-sense run --help`.
# After a change: sudo systemctl restart sdr-sense

# With no source, it uses the attached radio.
# source: rtlsdr:00000001

# What to sense: a plan from `sdr-sense plans`, or bands of your own.
plan: ism433
# band: ["902M:928M:250k"]

# The bands that you use yourself. They raise an alarm soonest.
# current: [35]

history: /var/lib/sdr-sense/history.db
# Nothing is deleted unless this is set.
# retention: 365d

output:
  # The dashboard has no password. To see it from a phone on a network that you trust, write http://0.0.0.0:8080
  - http://127.0.0.1:8080
  # The broker's login goes in /etc/sdr-sense/environment.
  # - mqtt://homeassistant.local
  # Alarms on your phone. The URL holds a token, so it goes in that file too.
  # - notify:$NOTIFY_URL

# What this sensor is called on the broker; the host's name by default.
# name: attic
