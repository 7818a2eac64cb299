/* One pretend receiver, shared by the stand-in libraries. __init__.py describes the folder that controls it. */
#include <semaphore.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PORTS = 4 };
/* As libusb numbers them. */
enum { USB_NO_PERMISSION = -3, USB_GONE = -4, USB_BUSY = -6, USB_REFUSED = -9 };

typedef struct {
    char path[512], serial[64], product[64];
    int file;                     /* locked while open; unlinked by an unplug */
    double rate_hz, gain_db, ppm; /* at a gain of 0 dB the noise is 2.5 steps rms */
    double settle_ms, filter_hz;  /* with no filter, it hears the sample rate's width */
    bool agc;
    double old_hz, new_hz, new_from_s;
    double next_s; /* when the next sample is on the air */
    uint64_t noise_state;
    volatile bool cancelled;
    sem_t woken;
} Unit;

/* Fill in the path and strings of the `index`th attached unit of a kind. */
bool unit_find(Unit *unit, const char *kind, int index);
int unit_count(const char *kind);
int unit_open(Unit *unit);
void unit_close(Unit *unit);
bool unit_is_gone(const Unit *unit);
double standin_setting(const char *variable, double usual);
bool unit_has_fault(const Unit *unit, const char *fault);
bool unit_strikes(const Unit *unit, const char *fault); /* once */

/* Record a setting. Like every call to the device, it fails after an unplug. */
int unit_set(Unit *unit, const char *setting, double value);
/* Blocks for the retune time. The old tuning stays on the air until a little after it returns. */
int unit_tune(Unit *unit, double hz, double usual_ms);
/* Retune at once, as firmware does in a sweep, and lose this much of the air. */
void unit_jump(Unit *unit, double hz, double skipped_s);
/* Empty the device's own buffer. */
void unit_reset(Unit *unit);
/* End the transfer that is under way, from another thread. */
void unit_cancel(Unit *unit);
bool unit_has_ready(const Unit *unit, size_t count);
/* Wait until `count` samples have been on the air, and write them as signed bytes. False if the stream has ended.
 * If the caller is more than `queued` samples late, it gets the device's old buffer and then a gap. */
bool unit_transfer(Unit *unit, int8_t *values, size_t count, size_t queued);
