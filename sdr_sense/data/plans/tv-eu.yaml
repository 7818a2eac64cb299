title: UHF television in Europe, 470-694 MHz
source: dtv-scan-tables
notice: A quiet channel may still be protected or need a licence. Check the rules where you are. To fit microphones inside these channels, use assign with --profile or --gear.
region: EU
channels:
  - {numbers: 21-48, center: 474M, width: 8M}
