/* A stand-in libhackrf: the calls that sdr-sense, SoapySDR and hackrf_sweep make.
 * It records an attempt to transmit, and refuses it. */
#include <libhackrf/hackrf.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "unit.h"

enum { TRANSFER_BYTES = 262144, TRANSFERS = 4, SWEEP_BLOCK = 16384 };
static const double FILTERS_MHZ[] = {1.75, 2.5, 3.5, 5, 5.5, 6, 7, 8, 9, 10, 12, 14, 15, 20, 24, 28};
enum { FILTERS = sizeof FILTERS_MHZ / sizeof *FILTERS_MHZ };

struct hackrf_device {
    Unit unit;
    int lna_db, vga_db, amp_db;
    bool bias_tee, streaming;
    pthread_t thread;
    hackrf_sample_block_cb_fn deliver;
    void *context;
    struct {
        uint16_t mhz[2 * MAX_SWEEP_RANGES];
        uint32_t ranges, step_hz, offset_hz;
        bool interleaved;
    } list;
};

static int outcome(int usb_error) { return usb_error ? HACKRF_ERROR_LIBUSB : HACKRF_SUCCESS; }

int hackrf_init(void) { return HACKRF_SUCCESS; }
int hackrf_exit(void) { return HACKRF_SUCCESS; }

hackrf_device_list_t *hackrf_device_list(void) {
    hackrf_device_list_t *list = calloc(1, sizeof *list);
    list->serial_numbers = calloc(PORTS, sizeof(char *));
    for (Unit unit; unit_find(&unit, "hackrf", list->devicecount);)
        list->serial_numbers[list->devicecount++] = strdup(unit.serial);
    return list;
}

void hackrf_device_list_free(hackrf_device_list_t *list) {
    for (int index = 0; index < list->devicecount; index++) free(list->serial_numbers[index]);
    free(list->serial_numbers);
    free(list);
}

int hackrf_device_list_open(hackrf_device_list_t *list, int index, hackrf_device **opened) {
    hackrf_device *dev = calloc(1, sizeof *dev);
    int error = unit_find(&dev->unit, "hackrf", index) ? outcome(unit_open(&dev->unit)) : HACKRF_ERROR_NOT_FOUND;
    if (error) free(dev);
    else *opened = dev;
    return error;
}

int hackrf_open_by_serial(const char *const serial, hackrf_device **opened) {
    Unit unit;
    int index = 0;
    while (unit_find(&unit, "hackrf", index) && serial && strcmp(unit.serial, serial)) index++;
    return hackrf_device_list_open(NULL, index, opened);
}

int hackrf_close(hackrf_device *dev) {
    hackrf_stop_rx(dev);
    unit_close(&dev->unit);
    free(dev);
    return HACKRF_SUCCESS;
}

int hackrf_set_freq(hackrf_device *dev, const uint64_t hz) { return outcome(unit_tune(&dev->unit, hz, 1)); }

int hackrf_set_sample_rate(hackrf_device *dev, const double hz) {
    return outcome(unit_set(&dev->unit, "rate", dev->unit.rate_hz = hz));
}

/* The firmware rounds up to a filter that it has, and a signal gets through from a quarter beyond its edge. */
int hackrf_set_baseband_filter_bandwidth(hackrf_device *dev, const uint32_t hz) {
    int filter = 0;
    while (filter + 1 < FILTERS && FILTERS_MHZ[filter] * 1e6 < hz) filter++;
    dev->unit.filter_hz = 1.25e6 * FILTERS_MHZ[filter];
    return outcome(unit_set(&dev->unit, "bandwidth", FILTERS_MHZ[filter] * 1e6));
}

uint32_t hackrf_compute_baseband_filter_bw(const uint32_t hz) {
    int filter = FILTERS - 1;
    while (filter && FILTERS_MHZ[filter] * 1e6 > hz) filter--;
    return FILTERS_MHZ[filter] * 1e6;
}

static int gain_changed(hackrf_device *dev, const char *stage, int db) {
    dev->unit.gain_db = dev->lna_db + dev->vga_db + dev->amp_db - 30;
    return outcome(unit_set(&dev->unit, stage, db));
}

int hackrf_set_lna_gain(hackrf_device *dev, uint32_t db) { return gain_changed(dev, "lna", dev->lna_db = db & ~7); }
int hackrf_set_vga_gain(hackrf_device *dev, uint32_t db) { return gain_changed(dev, "vga", dev->vga_db = db & ~1); }
int hackrf_set_amp_enable(hackrf_device *dev, const uint8_t on) { return gain_changed(dev, "amp", dev->amp_db = 11 * on); }

int hackrf_set_antenna_enable(hackrf_device *dev, const uint8_t on) {
    return outcome(unit_set(&dev->unit, "bias_tee", dev->bias_tee = on));
}

static void *stream(void *argument) {
    hackrf_device *dev = argument;
    hackrf_transfer transfer = {dev, malloc(TRANSFER_BYTES), TRANSFER_BYTES, TRANSFER_BYTES, dev->context};
    while (unit_transfer(&dev->unit, (int8_t *)transfer.buffer, TRANSFER_BYTES / 2, TRANSFERS * TRANSFER_BYTES / 2))
        dev->deliver(&transfer);
    free(transfer.buffer);
    return NULL;
}

/* One tagged block from each tuning, and then two blocks' time for the retune. */
static void *sweep(void *argument) {
    hackrf_device *dev = argument;
    hackrf_transfer transfer = {dev, malloc(TRANSFER_BYTES), TRANSFER_BYTES, TRANSFER_BYTES, dev->context};
    uint64_t hz = dev->list.mhz[0] * 1000000ull;
    for (unsigned blocks = 0, range = 0;; blocks++) {
        uint8_t *block = transfer.buffer + blocks * SWEEP_BLOCK % TRANSFER_BYTES;
        unit_jump(&dev->unit, hz + dev->list.offset_hz, SWEEP_BLOCK / dev->unit.rate_hz);
        if (!unit_transfer(&dev->unit, (int8_t *)block, SWEEP_BLOCK / 2, 3 * TRANSFERS * TRANSFER_BYTES / 2)) break;
        block[0] = block[1] = unit_strikes(&dev->unit, "unmarked") ? 0 : 0x7f;
        memcpy(block + 2, &hz, sizeof hz);
        if (block + SWEEP_BLOCK == transfer.buffer + TRANSFER_BYTES) dev->deliver(&transfer);
        bool mid_pair = dev->list.interleaved && blocks % 2 == 0;
        hz += dev->list.interleaved ? dev->list.step_hz / 4 * (mid_pair ? 1 : 3) : dev->list.step_hz;
        if (!mid_pair && hz >= dev->list.mhz[2 * range + 1] * 1000000ull) {
            range = (range + 1) % dev->list.ranges;
            hz = dev->list.mhz[2 * range] * 1000000ull;
        }
    }
    free(transfer.buffer);
    return NULL;
}

static int start(hackrf_device *dev, void *(*run)(void *), hackrf_sample_block_cb_fn deliver, void *context) {
    if (dev->streaming) return HACKRF_ERROR_BUSY;
    unit_reset(&dev->unit);
    dev->deliver = deliver, dev->context = context;
    dev->unit.cancelled = false, dev->streaming = true;
    return pthread_create(&dev->thread, NULL, run, dev) ? HACKRF_ERROR_THREAD : HACKRF_SUCCESS;
}

int hackrf_start_rx(hackrf_device *dev, hackrf_sample_block_cb_fn deliver, void *context) {
    return start(dev, stream, deliver, context);
}

int hackrf_start_rx_sweep(hackrf_device *dev, hackrf_sample_block_cb_fn deliver, void *context) {
    return start(dev, sweep, deliver, context);
}

/* Only one block a tuning is modelled. */
int hackrf_init_sweep(hackrf_device *dev, const uint16_t *mhz, const int ranges, const uint32_t bytes,
                      const uint32_t step_hz, const uint32_t offset_hz, const enum sweep_style style) {
    if (ranges < 1 || ranges > MAX_SWEEP_RANGES || bytes != SWEEP_BLOCK || dev->streaming) return HACKRF_ERROR_INVALID_PARAM;
    memcpy(dev->list.mhz, mhz, 2 * ranges * sizeof *mhz);
    dev->list.ranges = ranges, dev->list.step_hz = step_hz, dev->list.offset_hz = offset_hz;
    dev->list.interleaved = style == INTERLEAVED;
    while (unit_strikes(&dev->unit, "hang")) pause();
    return outcome(unit_set(&dev->unit, "sweep", ranges));
}

/* The firmware switches off the amplifier and the antenna's power when it goes idle. */
int hackrf_stop_rx(hackrf_device *dev) {
    if (dev->streaming) {
        unit_set(&dev->unit, "stop", 0);
        unit_cancel(&dev->unit);
        pthread_join(dev->thread, NULL);
        dev->streaming = false;
    }
    if (dev->amp_db) hackrf_set_amp_enable(dev, 0);
    if (dev->bias_tee) hackrf_set_antenna_enable(dev, 0);
    return HACKRF_SUCCESS;
}

int hackrf_is_streaming(hackrf_device *dev) { return dev->streaming ? HACKRF_TRUE : HACKRF_ERROR_STREAMING_STOPPED; }

int hackrf_start_tx(hackrf_device *dev, hackrf_sample_block_cb_fn deliver, void *context) {
    unit_set(&dev->unit, "transmit", 1);
    return HACKRF_ERROR_OTHER;
}

int hackrf_board_partid_serialno_read(hackrf_device *dev, read_partid_serialno_t *ids) {
    *ids = (read_partid_serialno_t){0};
    for (int word = 0; word < 4; word++) sscanf(dev->unit.serial + 8 * word, "%8x", &ids->serial_no[word]);
    return HACKRF_SUCCESS;
}

int hackrf_version_string_read(hackrf_device *dev, char *version, uint8_t length) {
    snprintf(version, length, unit_has_fault(&dev->unit, "old") ? "2021.03.1" : "2024.02.1");
    return HACKRF_SUCCESS;
}

int hackrf_usb_api_version_read(hackrf_device *dev, uint16_t *version) {
    return *version = unit_has_fault(&dev->unit, "old") ? 0x0104 : 0x0108, HACKRF_SUCCESS;
}

int hackrf_set_sample_rate_manual(hackrf_device *dev, const uint32_t hz, const uint32_t divider) {
    return hackrf_set_sample_rate(dev, (double)hz / divider);
}

int hackrf_board_id_read(hackrf_device *dev, uint8_t *id) { return *id = 2, HACKRF_SUCCESS; }
int hackrf_si5351c_read(hackrf_device *dev, uint16_t address, uint16_t *value) { return *value = 0, HACKRF_SUCCESS; }
int hackrf_stop_tx(hackrf_device *dev) { return HACKRF_SUCCESS; }
int hackrf_set_txvga_gain(hackrf_device *dev, uint32_t db) { return HACKRF_SUCCESS; }
uint32_t hackrf_compute_baseband_filter_bw_round_down_lt(const uint32_t hz) { return hz; }
const char *hackrf_board_id_name(enum hackrf_board_id id) { return "Stand-in HackRF"; }
const char *hackrf_error_name(enum hackrf_error error) { return "USB error"; }
