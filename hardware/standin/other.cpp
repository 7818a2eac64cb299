// A SoapySDR module with two more drivers: "audio", a sound card that must never be chosen, and "other", a receiver
// that sdr-sense knows nothing about. Its values are 16 bits wide, and 55 ms of old ones outlast even a restart.
#include <SoapySDR/Device.hpp>
#include <SoapySDR/Registry.hpp>
#include <algorithm>

extern "C" {
#include "unit.h"
}

using SoapySDR::Kwargs;
using SoapySDR::KwargsList;
using SoapySDR::Range;
using SoapySDR::RangeList;
using SoapySDR::Stream;

class Other : public SoapySDR::Device {
    static constexpr size_t BLOCK = 8192;
    Unit unit{};

public:
    Other() {
        if (!unit_find(&unit, "other", 0) || unit_open(&unit)) throw std::runtime_error("it does not open");
    }
    ~Other() override { unit_close(&unit); }

    RangeList getFrequencyRange(int, size_t) const override { return {Range(50e6, 900e6)}; }
    void setFrequency(int, size_t, double hz, const Kwargs &) override {
        if (unit_tune(&unit, hz, 1)) throw std::runtime_error("it does not tune");
        unit.new_from_s += 0.055;
    }

    RangeList getSampleRateRange(int, size_t) const override { return {Range(3e6, 3e6), Range(6e6, 6e6)}; }
    void setSampleRate(int, size_t, double hz) override { unit_set(&unit, "rate", unit.rate_hz = hz); }
    double getSampleRate(int, size_t) const override { return unit.rate_hz; }

    std::vector<std::string> listGains(int, size_t) const override { return {"Mixer"}; }
    Range getGainRange(int, size_t, const std::string &) const override { return Range(0, 36); }
    void setGain(int, size_t, const std::string &, double db) override {
        unit.gain_db = db - 18;
        unit_set(&unit, "gain", db);
    }

    std::string getNativeStreamFormat(int, size_t, double &fullScale) const override { return fullScale = 128, "CS16"; }
    Stream *setupStream(int, const std::string &, const std::vector<size_t> &, const Kwargs &) override {
        return reinterpret_cast<Stream *>(this);
    }
    size_t getStreamMTU(Stream *) const override { return BLOCK; }
    int activateStream(Stream *, int, long long, size_t) override { return unit_reset(&unit), 0; }

    int readStream(Stream *, void *const *buffers, size_t, int &, long long &, long timeoutUs) override {
        int8_t values[2 * BLOCK];
        if (timeoutUs == 0 && !unit_has_ready(&unit, BLOCK)) return SOAPY_SDR_TIMEOUT;
        if (!unit_transfer(&unit, values, BLOCK, unit.rate_hz)) return SOAPY_SDR_STREAM_ERROR;
        std::copy(values, values + 2 * BLOCK, static_cast<int16_t *>(buffers[0]));
        return BLOCK;
    }
};

static KwargsList findOther(const Kwargs &) {
    return unit_count("other") ? KwargsList{{{"label", "Other receiver"}}} : KwargsList{};
}
static KwargsList findAudio(const Kwargs &) { return {{{"label", "Sound card"}}}; }
static SoapySDR::Device *makeOther(const Kwargs &) { return new Other; }
static SoapySDR::Device *makeAudio(const Kwargs &) { throw std::runtime_error("the sound card was opened"); }

static SoapySDR::Registry audio("audio", findAudio, makeAudio, SOAPY_SDR_ABI_VERSION);
static SoapySDR::Registry other("other", findOther, makeOther, SOAPY_SDR_ABI_VERSION);
