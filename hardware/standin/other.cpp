// A SoapySDR module with more drivers:
//   audio      a sound card that must never be chosen
//   other      a receiver that sdr-sense knows nothing about; 55 ms of its old 16-bit values outlast even a restart
//   plutosdr   like that, but a read waits for its block whatever the timeout
//   sdrplay    like that, but its gain stages are reductions, and it has two antennas
#include <SoapySDR/Device.hpp>
#include <SoapySDR/Registry.hpp>
#include <algorithm>
#include <map>

extern "C" {
#include "unit.h"
}

using SoapySDR::Kwargs;
using SoapySDR::KwargsList;
using SoapySDR::Range;
using SoapySDR::RangeList;
using SoapySDR::Stream;

class Other : public SoapySDR::Device {
protected:
    static constexpr size_t BLOCK = 8192;
    Unit unit{};

public:
    explicit Other(const char *kind = "other") {
        if (!unit_find(&unit, kind, 0) || unit_open(&unit)) throw std::runtime_error("it does not open");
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

class Pluto : public Other {
public:
    Pluto() : Other("pluto") {}
    int readStream(Stream *stream, void *const *buffers, size_t count, int &flags, long long &timeNs, long) override {
        return Other::readStream(stream, buffers, count, flags, timeNs, 1);
    }
};

class SdrPlay : public Other {
    std::map<std::string, double> reductions{{"IFGR", 50}, {"RFGR", 0}};

public:
    SdrPlay() : Other("sdrplay") {}
    std::vector<std::string> listGains(int, size_t) const override { return {"IFGR", "RFGR"}; }
    Range getGainRange(int, size_t, const std::string &name) const override {
        return name == "IFGR" ? Range(20, 59) : Range(0, 9);
    }
    void setGain(int, size_t, const std::string &name, double reduction) override {
        reductions[name] = reduction;
        unit_set(&unit, "gain", unit.gain_db = 58 - reductions["IFGR"] - 6 * reductions["RFGR"]);
    }
    std::vector<std::string> listAntennas(int, size_t) const override { return {"Antenna A", "Antenna B"}; }
    void setAntenna(int, size_t, const std::string &name) override { unit_set(&unit, "antenna", name == "Antenna B"); }
};

static KwargsList findPluto(const Kwargs &) {
    return unit_count("pluto") ? KwargsList{{{"label", "PlutoSDR #0 usb:1.2.5"}}} : KwargsList{};
}
static KwargsList findSdrPlay(const Kwargs &) {
    return unit_count("sdrplay") ? KwargsList{{{"label", "SDRplay RSP1A 1904AB"}, {"serial", "1904AB"}}} : KwargsList{};
}
static KwargsList findOther(const Kwargs &) {
    return unit_count("other") ? KwargsList{{{"label", "Other receiver"}}} : KwargsList{};
}
static KwargsList findAudio(const Kwargs &) { return {{{"label", "Sound card"}}}; }
static SoapySDR::Device *makeOther(const Kwargs &) { return new Other; }
static SoapySDR::Device *makePluto(const Kwargs &) { return new Pluto; }
static SoapySDR::Device *makeSdrPlay(const Kwargs &) { return new SdrPlay; }
static SoapySDR::Device *makeAudio(const Kwargs &) { throw std::runtime_error("the sound card was opened"); }

static SoapySDR::Registry audio("audio", findAudio, makeAudio, SOAPY_SDR_ABI_VERSION);
static SoapySDR::Registry pluto("plutosdr", findPluto, makePluto, SOAPY_SDR_ABI_VERSION);
static SoapySDR::Registry sdrplay("sdrplay", findSdrPlay, makeSdrPlay, SOAPY_SDR_ABI_VERSION);
static SoapySDR::Registry other("other", findOther, makeOther, SOAPY_SDR_ABI_VERSION);
