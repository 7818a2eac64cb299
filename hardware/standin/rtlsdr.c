/* A stand-in librtlsdr: the calls that SoapySDR, pyrtlsdr, rtl_tcp and rtl_power make, on an R820T tuner.
 * With -DFORK it is like the build in pyrtlsdr's `lib` extra; without, like Debian 12's. With -DBLOG it is
 * like the RTL-SDR Blog's, which samples directly below 28.8 MHz unasked. */
#include <rtl-sdr.h>
#include <stdlib.h>
#include <string.h>

#include "unit.h"

struct rtlsdr_dev {
    Unit unit;
    uint32_t center_hz;
    int tenths_db, direct_sampling;
    bool always_direct;
    volatile bool streaming;
};

static const double PLL_LOCK_MS = 3; /* after a retune has returned */
static const int STEPS[] = {0,   9,   14,  27,  37,  77,  87,  125, 144, 157, 166, 197, 207, 229, 254,
                            280, 297, 328, 338, 364, 372, 386, 402, 421, 434, 439, 445, 480, 496};
static const int STEP_COUNT = sizeof STEPS / sizeof *STEPS;

uint32_t rtlsdr_get_device_count(void) { return unit_count("rtlsdr"); }
const char *rtlsdr_get_device_name(uint32_t index) { return "Stand-in RTL2832U"; }

int rtlsdr_get_device_usb_strings(uint32_t index, char *maker, char *product, char *serial) {
    Unit unit;
    if (!unit_find(&unit, "rtlsdr", index)) return -2;
    if (unit_has_fault(&unit, "forbidden")) return USB_NO_PERMISSION;
    if (maker) strcpy(maker, "Stand-in");
    if (product) strcpy(product, unit.product);
    if (serial) strcpy(serial, unit.serial);
    return 0;
}

int rtlsdr_get_index_by_serial(const char *serial) {
    Unit unit;
    for (int index = 0; unit_find(&unit, "rtlsdr", index); index++)
        if (!strcmp(unit.serial, serial)) return index;
    return -3;
}

int rtlsdr_open(rtlsdr_dev_t **opened, uint32_t index) {
    rtlsdr_dev_t *dev = calloc(1, sizeof *dev);
    int error = unit_find(&dev->unit, "rtlsdr", index) ? unit_open(&dev->unit) : -1;
    if (error) free(dev);
    else *opened = dev, dev->unit.agc = true, dev->unit.settle_ms = PLL_LOCK_MS;
    return error;
}

int rtlsdr_close(rtlsdr_dev_t *dev) {
    unit_close(&dev->unit);
    free(dev);
    return 0;
}

/* Leaving direct sampling resets the tuner. */
static int sample_directly(rtlsdr_dev_t *dev, int branch) {
    if (!branch) {
        unit_set(&dev->unit, "tuner_agc", dev->unit.agc = true);
        unit_set(&dev->unit, "bandwidth", 6e6);
    }
    return unit_set(&dev->unit, "direct_sampling", dev->direct_sampling = branch);
}

int rtlsdr_set_direct_sampling(rtlsdr_dev_t *dev, int branch) {
    if (branch) dev->unit.agc = false, dev->unit.gain_db = 0;
    return dev->always_direct = branch, sample_directly(dev, branch);
}
int rtlsdr_get_direct_sampling(rtlsdr_dev_t *dev) { return dev->direct_sampling; }

int rtlsdr_set_center_freq(rtlsdr_dev_t *dev, uint32_t hz) {
#ifdef BLOG
    int branch = hz < 28800000 ? 2 : 0;
    if (!dev->always_direct && branch != dev->direct_sampling) sample_directly(dev, branch);
#endif
    return unit_tune(&dev->unit, dev->center_hz = hz, 25);
}
uint32_t rtlsdr_get_center_freq(rtlsdr_dev_t *dev) { return dev->center_hz; }

/* A new rate or correction makes the tuner retune. */
static int set_and_retune(rtlsdr_dev_t *dev, const char *setting, double value) {
    int error = unit_set(&dev->unit, setting, value);
    return error || !dev->center_hz ? error : rtlsdr_set_center_freq(dev, dev->center_hz);
}

int rtlsdr_set_sample_rate(rtlsdr_dev_t *dev, uint32_t hz) {
    unit_set(&dev->unit, "bandwidth", hz);
#ifdef BLOG
    if (!dev->center_hz) rtlsdr_set_center_freq(dev, 0);
#endif
    return set_and_retune(dev, "rate", dev->unit.rate_hz = hz);
}
uint32_t rtlsdr_get_sample_rate(rtlsdr_dev_t *dev) { return dev->unit.rate_hz; }

int rtlsdr_set_freq_correction(rtlsdr_dev_t *dev, int ppm) {
    return ppm == dev->unit.ppm ? -2 : set_and_retune(dev, "ppm", dev->unit.ppm = ppm);
}
int rtlsdr_get_freq_correction(rtlsdr_dev_t *dev) { return dev->unit.ppm; }

enum rtlsdr_tuner rtlsdr_get_tuner_type(rtlsdr_dev_t *dev) {
    return strcmp(dev->unit.product, "No tuner") ? RTLSDR_TUNER_R820T : RTLSDR_TUNER_UNKNOWN;
}

int rtlsdr_get_tuner_gains(rtlsdr_dev_t *dev, int *steps) {
    if (steps) memcpy(steps, STEPS, sizeof STEPS);
    return STEP_COUNT;
}

int rtlsdr_set_tuner_gain(rtlsdr_dev_t *dev, int tenths_db) {
    int step = 0;
    while (STEPS[step] < tenths_db && step + 1 < STEP_COUNT) step++;
    dev->tenths_db = tenths_db;
    dev->unit.agc = unit_has_fault(&dev->unit, "agc");
    dev->unit.gain_db = (STEPS[step] - 254) / 10.0;
    return unit_set(&dev->unit, "gain", STEPS[step] / 10.0);
}
int rtlsdr_get_tuner_gain(rtlsdr_dev_t *dev) { return dev->tenths_db; }

int rtlsdr_set_tuner_gain_mode(rtlsdr_dev_t *dev, int manual) {
    if (!dev->direct_sampling) dev->unit.gain_db = -25.4; /* it forgets the gain */
    return unit_set(&dev->unit, "tuner_agc", dev->unit.agc = !manual);
}

int rtlsdr_reset_buffer(rtlsdr_dev_t *dev) {
    unit_reset(&dev->unit);
    return 0;
}

static bool transfer(rtlsdr_dev_t *dev, uint8_t *values, size_t length, size_t queued_length) {
    if (!unit_transfer(&dev->unit, (int8_t *)values, length / 2, queued_length / 2)) return false;
    for (size_t k = 0; k < length; k++) values[k] ^= 0x80;
    return true;
}

int rtlsdr_read_sync(rtlsdr_dev_t *dev, void *values, int length, int *read) {
    *read = transfer(dev, values, length, 0) ? length : 0;
    return *read ? 0 : USB_GONE;
}

int rtlsdr_read_async(rtlsdr_dev_t *dev, rtlsdr_read_async_cb_t deliver, void *context, uint32_t transfers,
                      uint32_t length) {
    if (!length || length % 512) length = 262144;
    uint8_t *values = malloc(length);
    dev->unit.cancelled = false;
    dev->streaming = true;
    /* Until the first transfer is queued, the dongle has only its own buffer. */
    for (size_t queued = 0; transfer(dev, values, length, queued); queued = (transfers ?: 15) * length)
        deliver(values, length, context);
    dev->streaming = false;
    free(values);
    return 0;
}

/* As in the real library, a cancel that comes before the stream has begun is lost. */
int rtlsdr_cancel_async(rtlsdr_dev_t *dev) {
    if (!dev->streaming) return -2;
    unit_set(&dev->unit, "stop", 0);
    unit_cancel(&dev->unit);
    return 0;
}

#define RECORDED(name, type) \
    int rtlsdr_set_##name(rtlsdr_dev_t *dev, type value) { return unit_set(&dev->unit, #name, value); }
RECORDED(agc_mode, int)
RECORDED(bias_tee, int)
RECORDED(offset_tuning, int)
RECORDED(testmode, int)
RECORDED(tuner_bandwidth, uint32_t)

/* Linked or bound by callers, and never used. */
int rtlsdr_set_tuner_if_gain(rtlsdr_dev_t *dev, int stage, int gain) { return -1; }
int rtlsdr_set_xtal_freq(rtlsdr_dev_t *dev, uint32_t rtl_hz, uint32_t tuner_hz) { return -1; }
int rtlsdr_get_xtal_freq(rtlsdr_dev_t *dev, uint32_t *rtl_hz, uint32_t *tuner_hz) { return -1; }
int rtlsdr_wait_async(rtlsdr_dev_t *dev, rtlsdr_read_async_cb_t deliver, void *context) { return -1; }

#ifdef FORK
const char KNOWN_MODEL[] = "Blog V4";
#define UNUSED(name) \
    int rtlsdr_##name(void) { return -1; }
UNUSED(set_dithering)
UNUSED(set_gpio_output)
UNUSED(set_gpio_input)
UNUSED(set_gpio_bit)
UNUSED(get_gpio_bit)
UNUSED(set_gpio_byte)
UNUSED(get_gpio_byte)
UNUSED(set_gpio_status)
#endif
