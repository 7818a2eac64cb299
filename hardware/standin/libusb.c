/* A stand-in libusb with one RTL2832U behind it, so that real builds of librtlsdr run unchanged. Preload it.
 *
 * It keeps the registers of the demodulator and of an R820T, or of a Blog V4's R828D. The samples follow from those
 * alone, and before each transfer that follows a change it records what they mean: see `record_state`. */
#include <libusb-1.0/libusb.h>
#include <stdlib.h>
#include <string.h>

#include "unit.h"

enum { DEMODULATOR = 0, USB_BLOCK = 1, SYSTEM_BLOCK = 2, I2C_BLOCK = 6 };
enum { R820T = 0x34, R828D = 0x74, ENDPOINT_CONTROL = 0x2148, GPIO_OUT = 0x3001, MOST_TRANSFERS = 256 };
static const double CRYSTAL_HZ = 28.8e6;

struct libusb_device { Unit unit; };
struct libusb_device_handle { bool claimed; };

static libusb_device dongle;
static uint8_t demodulator[16][256], tuner[32], system_block[256];
static volatile bool changed;
static struct libusb_transfer *queue[MOST_TRANSFERS];
static int queued;

static bool is_blog_v4(void) { return !strcmp(dongle.unit.product, "Blog V4"); }

static double sample_rate_hz(void) {
    const uint8_t *bytes = &demodulator[1][0x9f];
    uint32_t ratio = bytes[0] << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
    return ratio ? CRYSTAL_HZ * (1 << 22) / (ratio | (ratio & 1 << 27) << 1) : 2048000;
}

/* What the demodulator mixes down by. It is stored negated, in 22 bits. */
static double intermediate_hz(void) {
    const uint8_t *bytes = &demodulator[1][0x19];
    return (-(bytes[0] << 16 | bytes[1] << 8 | bytes[2]) & 0x3fffff) * CRYSTAL_HZ / (1 << 22);
}

/* LO = 2 × crystal × (whole + fraction) / divider */
static double oscillator_hz(void) {
    double whole = 4 * (tuner[0x14] & 0x3f) + (tuner[0x14] >> 6) + 13;
    double fraction = (tuner[0x16] << 8 | tuner[0x15]) / 65536.0;
    return 2 * CRYSTAL_HZ * (whole + fraction) / (2 << (tuner[0x10] >> 5));
}

static void record_state(void) {
    Unit *unit = &dongle.unit;
    bool q_branch = demodulator[0][0x06] & 0x10;
    int steps = (tuner[0x05] & 0x0f) + (tuner[0x07] & 0x0f); /* of the LNA and the mixer, about 1.75 dB each */
    changed = false;
    unit->old_hz = unit->new_hz = q_branch ? intermediate_hz() : oscillator_hz() - intermediate_hz();
    unit->gain_db = q_branch ? 0 : 1.75 * (steps - 14);
    unit_set(unit, "rate", unit->rate_hz = sample_rate_hz());
    unit_set(unit, "center", unit->new_hz);
    unit_set(unit, "direct_sampling", q_branch);
    unit_set(unit, "tuner_agc", !(tuner[0x05] & 0x10) || tuner[0x07] & 0x10);
    unit_set(unit, "agc_mode", !!(demodulator[0][0x19] & 0x20));
    unit_set(unit, "gain_steps", steps);
    unit_set(unit, "filter", tuner[0x0b] & 0xef);
}

static uint8_t reversed(uint8_t byte) {
    uint8_t result = 0;
    for (int bit = 0; bit < 8; bit++) result |= (byte >> bit & 1) << (7 - bit);
    return result;
}

/* A read always starts at register 0, and sends each byte's bits in reverse. */
static int talk_to_tuner(bool reads, uint8_t *data, int length) {
    /* Its identity; the PLL locked; the VCO's fine tuning in the middle; and a filter calibration. */
    const uint8_t status[] = {0x96, 0, 0x40, 0, (is_blog_v4() ? 0x10 : 0x20) | 0x08};
    for (int k = 0; reads && k < length; k++) data[k] = reversed(k < sizeof status ? status[k] : tuner[k % 32]);
    for (int k = 1; !reads && k < length; k++) tuner[(data[0] + k - 1) % 32] = data[k];
    return length;
}

int libusb_control_transfer(libusb_device_handle *handle, uint8_t type, uint8_t request, uint16_t value, uint16_t index,
                            unsigned char *data, uint16_t length, unsigned timeout) {
    bool reads = type & LIBUSB_ENDPOINT_IN;
    if (unit_is_gone(&dongle.unit)) return LIBUSB_ERROR_NO_DEVICE;
    if (reads) memset(data, 0, length);
    uint8_t *registers = NULL;
    switch (index >> 8) {
    case I2C_BLOCK:
        if (value != (is_blog_v4() ? R828D : R820T)) return LIBUSB_ERROR_PIPE;
        talk_to_tuner(reads, data, length);
        break;
    case DEMODULATOR: registers = &demodulator[index & 0x0f][value >> 8]; break;
    case SYSTEM_BLOCK: registers = &system_block[value & 0x7f]; break;
    case USB_BLOCK:
        if (!reads && value == ENDPOINT_CONTROL && !data[0]) unit_reset(&dongle.unit);
    }
    if (registers) memcpy(reads ? data : registers, reads ? registers : data, length);
    if (!reads && index >> 8 == SYSTEM_BLOCK && value == GPIO_OUT) unit_set(&dongle.unit, "bias_tee", data[0] & 1);
    if (!reads) changed = true;
    return length;
}

static bool fill(uint8_t *values, int length, int queued_length) {
    if (changed) record_state();
    if (!unit_transfer(&dongle.unit, (int8_t *)values, length / 2, queued_length / 2)) return false;
    for (int k = 0; k < length; k++) values[k] ^= 0x80;
    return true;
}

int libusb_bulk_transfer(libusb_device_handle *handle, unsigned char endpoint, unsigned char *values, int length,
                         int *read, unsigned timeout) {
    *read = fill(values, length, 0) ? length : 0;
    return *read ? 0 : LIBUSB_ERROR_NO_DEVICE;
}

/* librtlsdr submits, cancels and completes all its transfers on one thread. */
struct libusb_transfer *libusb_alloc_transfer(int packets) { return calloc(1, sizeof(struct libusb_transfer)); }
void libusb_free_transfer(struct libusb_transfer *transfer) { free(transfer); }

int libusb_submit_transfer(struct libusb_transfer *transfer) {
    if (queued == MOST_TRANSFERS) return LIBUSB_ERROR_NO_MEM;
    queue[queued++] = transfer;
    return 0;
}

static struct libusb_transfer *dequeue(int place) {
    struct libusb_transfer *transfer = queue[place];
    memmove(queue + place, queue + place + 1, (--queued - place) * sizeof *queue);
    return transfer;
}

int libusb_cancel_transfer(struct libusb_transfer *transfer) {
    for (int place = 0; place < queued; place++) {
        if (queue[place] != transfer) continue;
        dequeue(place)->status = LIBUSB_TRANSFER_CANCELLED;
        if (!queued) unit_set(&dongle.unit, "stop", 0);
        return 0;
    }
    return LIBUSB_ERROR_NOT_FOUND;
}

int libusb_handle_events_timeout_completed(libusb_context *context, struct timeval *timeout, int *completed) {
    if (!queued || !timeout->tv_sec) return 0;
    struct libusb_transfer *transfer = dequeue(0);
    bool filled = fill(transfer->buffer, transfer->length, (queued + 1) * transfer->length);
    transfer->status = filled ? LIBUSB_TRANSFER_COMPLETED : LIBUSB_TRANSFER_NO_DEVICE;
    transfer->actual_length = filled ? transfer->length : 0;
    transfer->callback(transfer);
    return 0;
}

ssize_t libusb_get_device_list(libusb_context *context, libusb_device ***list) {
    static libusb_device *devices[] = {&dongle, NULL};
    *list = devices;
    return unit_find(&dongle.unit, "usb", 0);
}

int libusb_get_device_descriptor(libusb_device *device, struct libusb_device_descriptor *descriptor) {
    *descriptor = (struct libusb_device_descriptor){
        .idVendor = 0x0bda, .idProduct = 0x2838, .iManufacturer = 1, .iProduct = 2, .iSerialNumber = 3};
    return 0;
}

int libusb_get_string_descriptor_ascii(libusb_device_handle *handle, uint8_t index, unsigned char *text, int most) {
    const char *texts[] = {"", is_blog_v4() ? "RTLSDRBlog" : "Stand-in", dongle.unit.product, dongle.unit.serial};
    return strlen(strcpy((char *)text, texts[index % 4]));
}

int libusb_open(libusb_device *device, libusb_device_handle **handle) { return !(*handle = calloc(1, sizeof **handle)); }

int libusb_claim_interface(libusb_device_handle *handle, int number) {
    int error = unit_open(&dongle.unit);
    handle->claimed = !error;
    return error;
}

void libusb_close(libusb_device_handle *handle) {
    if (handle->claimed) unit_close(&dongle.unit);
    free(handle);
}

int libusb_init(libusb_context **context) { return 0; }
void libusb_exit(libusb_context *context) {}
void libusb_free_device_list(libusb_device **list, int unreference) {}
libusb_device *libusb_get_device(libusb_device_handle *handle) { return &dongle; }
int libusb_release_interface(libusb_device_handle *handle, int number) { return 0; }
int libusb_reset_device(libusb_device_handle *handle) { return 0; }
int libusb_kernel_driver_active(libusb_device_handle *handle, int number) { return 0; }
int libusb_detach_kernel_driver(libusb_device_handle *handle, int number) { return 0; }
int libusb_attach_kernel_driver(libusb_device_handle *handle, int number) { return 0; }
unsigned char *libusb_dev_mem_alloc(libusb_device_handle *handle, size_t length) { return NULL; }
int libusb_dev_mem_free(libusb_device_handle *handle, unsigned char *memory, size_t length) { return 0; }
