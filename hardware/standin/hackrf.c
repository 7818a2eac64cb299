/* A stand-in libhackrf: the calls that SoapySDR makes. It records an attempt to transmit, and refuses it. */
#include <libhackrf/hackrf.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "unit.h"

enum { TRANSFER_BYTES = 262144, TRANSFERS = 4 };

struct hackrf_device {
    Unit unit;
    int lna_db, vga_db, amp_db;
    bool bias_tee, streaming;
    pthread_t thread;
    hackrf_sample_block_cb_fn deliver;
    void *context;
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
    while (unit_find(&unit, "hackrf", index) && strcmp(unit.serial, serial)) index++;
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

int hackrf_set_baseband_filter_bandwidth(hackrf_device *dev, const uint32_t hz) {
    return outcome(unit_set(&dev->unit, "bandwidth", hz));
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

int hackrf_start_rx(hackrf_device *dev, hackrf_sample_block_cb_fn deliver, void *context) {
    unit_reset(&dev->unit);
    dev->deliver = deliver, dev->context = context;
    dev->unit.cancelled = false, dev->streaming = true;
    return pthread_create(&dev->thread, NULL, stream, dev) ? HACKRF_ERROR_THREAD : HACKRF_SUCCESS;
}

/* The firmware switches off the amplifier and the antenna's power when it goes idle. */
int hackrf_stop_rx(hackrf_device *dev) {
    if (dev->streaming) {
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
    snprintf(version, length, "stand-in");
    return HACKRF_SUCCESS;
}

int hackrf_board_id_read(hackrf_device *dev, uint8_t *id) { return *id = 2, HACKRF_SUCCESS; }
int hackrf_si5351c_read(hackrf_device *dev, uint16_t address, uint16_t *value) { return *value = 0, HACKRF_SUCCESS; }
int hackrf_stop_tx(hackrf_device *dev) { return HACKRF_SUCCESS; }
int hackrf_set_txvga_gain(hackrf_device *dev, uint32_t db) { return HACKRF_SUCCESS; }
uint32_t hackrf_compute_baseband_filter_bw(const uint32_t hz) { return hz; }
uint32_t hackrf_compute_baseband_filter_bw_round_down_lt(const uint32_t hz) { return hz; }
const char *hackrf_board_id_name(enum hackrf_board_id id) { return "Stand-in HackRF"; }
const char *hackrf_error_name(enum hackrf_error error) { return "USB error"; }
