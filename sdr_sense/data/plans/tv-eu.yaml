title: UHF television in Europe, 470-694 MHz
source: dtv-scan-tables
notice: A quiet channel may still be protected or need a licence. Check the rules where you are. For microphones, use `assign --plan tv-eu --profile analogue -n N`.
region: EU
channels:
  - {numbers: 21-48, center: 474M, width: 8M}
