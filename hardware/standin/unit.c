#define _GNU_SOURCE
#include "unit.h"

#include <complex.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { DEVICE_BUFFER = 1024, MOST_TONES = 32, PIECE = 4096 };
static const double RESET_S = 0.001, NOISE_STEPS = 2.5, AGC_STEPS = 20;

static double now_s(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void pause_s(double seconds) {
    if (seconds > 0) usleep(seconds * 1e6);
}

static FILE *open_in_folder(const char *name, const char *mode) {
    char path[512];
    snprintf(path, sizeof path, "%s/%s", getenv("STANDIN_FOLDER"), name);
    return fopen(path, mode);
}

double standin_setting(const char *name, double usual) { return getenv(name) ? atof(getenv(name)) : usual; }

bool unit_find(Unit *unit, const char *kind, int index) {
    for (int port = 0; port < PORTS; port++) {
        snprintf(unit->path, sizeof unit->path, "%s/%s%d", getenv("STANDIN_FOLDER"), kind, port);
        FILE *file = fopen(unit->path, "r");
        if (!file) continue;
        bool complete = fscanf(file, "%63s %63[^\n]", unit->serial, unit->product) == 2;
        fclose(file);
        if (complete && index-- == 0) return true;
    }
    return false;
}

int unit_count(const char *kind) {
    Unit unit;
    int count = 0;
    while (unit_find(&unit, kind, count)) count++;
    return count;
}

/* A fault that strikes once uses its file up. */
static bool fault_file(const Unit *unit, const char *fault, bool once) {
    char path[600];
    snprintf(path, sizeof path, "%s.%s", unit->path, fault);
    return (once ? unlink(path) : access(path, F_OK)) == 0;
}

bool unit_has_fault(const Unit *unit, const char *fault) { return fault_file(unit, fault, false); }
bool unit_strikes(const Unit *unit, const char *fault) { return fault_file(unit, fault, true); }

bool unit_is_gone(const Unit *unit) {
    struct stat status;
    return fstat(unit->file, &status) || status.st_nlink == 0;
}

int unit_set(Unit *unit, const char *name, double value) {
    if (unit_is_gone(unit)) return USB_GONE;
    FILE *events = open_in_folder("events", "a");
    if (events) {
        fprintf(events, "%.6f %s %s %.12g\n", now_s(), strrchr(unit->path, '/') + 1, name, value);
        fclose(events);
    }
    return 0;
}

int unit_open(Unit *unit) {
    if (unit_has_fault(unit, "forbidden")) return USB_NO_PERMISSION;
    if ((unit->file = open(unit->path, O_RDONLY | O_CLOEXEC)) < 0) return USB_GONE;
    if (flock(unit->file, LOCK_EX | LOCK_NB)) {
        close(unit->file);
        return USB_BUSY;
    }
    sem_init(&unit->woken, 0, 0);
    unit->rate_hz = 2048000;
    unit->settle_ms = 0.5;
    unit->next_s = now_s();
    unit->noise_state = unit->next_s * 1e6;
    puts("stand-in: opened"); /* real drivers chatter too */
    fflush(stdout);
    return unit_set(unit, "open", getpid());
}

void unit_close(Unit *unit) {
    unit_set(unit, "close", 0);
    close(unit->file);
}

int unit_tune(Unit *unit, double hz, double usual_ms) {
    if (fault_file(unit, "hang", true))
        for (;;) pause();
    if (fault_file(unit, "refuse", true) || unit_has_fault(unit, "untunable")) return USB_REFUSED;
    if (unit_set(unit, "tune", hz)) return USB_GONE;
    double takes_s = standin_setting("STANDIN_RETUNE_MS", usual_ms) / 1e3;
    unit->old_hz = unit->new_hz;
    unit->new_from_s = now_s() + takes_s + standin_setting("STANDIN_SETTLE_MS", unit->settle_ms) / 1e3;
    unit->new_hz = hz * (1 + (standin_setting("STANDIN_PPM", 0) - unit->ppm) / 1e6);
    pause_s(takes_s);
    return 0;
}

void unit_reset(Unit *unit) {
    unit_set(unit, "reset", 0);
    pause_s(RESET_S);
    unit->next_s = now_s();
}

typedef struct {
    int count;
    struct { double hz, snr_db; } at[MOST_TONES];
} Tones;

static Tones read_tones(void) {
    Tones tones = {0};
    FILE *file = open_in_folder("tones", "r");
    if (!file) return tones;
    while (tones.count < MOST_TONES &&
           fscanf(file, "%lf %lf", &tones.at[tones.count].hz, &tones.at[tones.count].snr_db) == 2)
        tones.count++;
    fclose(file);
    return tones;
}

/* Two near-Gaussian values of unit variance, each the sum of four random bytes. */
static float complex next_noise(uint64_t *state) {
    *state ^= *state << 13, *state ^= *state >> 7, *state ^= *state << 17;
    uint64_t pairs = (*state & 0x00ff00ff00ff00ff) + (*state >> 8 & 0x00ff00ff00ff00ff);
    uint64_t sums = pairs + (pairs >> 16);
    return CMPLXF((int)(sums & 0xffff) - 510, (int)(sums >> 32 & 0xffff) - 510) * (1 / 147.8f);
}

static int8_t convert(float value) { return value > 127 ? 127 : value < -128 ? -128 : (int)(value + 128.5f) - 128; }

/* Samples of one tuning. A tone's phase follows the clock, so a gap shows as a jump. */
static void render_piece(Unit *unit, const Tones *tones, double center_hz, int8_t *values, size_t count) {
    float complex air[PIECE];
    for (size_t k = 0; k < count; k++) air[k] = next_noise(&unit->noise_state);
    for (int t = 0; t < tones->count; t++) {
        double offset_hz = tones->at[t].hz - center_hz;
        if (fabs(offset_hz) > (unit->filter_hz ?: unit->rate_hz) / 2) continue; /* or else it may fold in */
        float complex turn = cexp(2 * M_PI * I * offset_hz / unit->rate_hz);
        float complex tone = M_SQRT2 * pow(10, tones->at[t].snr_db / 20) * cexp(2 * M_PI * I * offset_hz * unit->next_s);
        for (size_t k = 0; k < count; k++, tone *= turn) air[k] += tone;
    }
    float scale = NOISE_STEPS * pow(10, (unit->gain_db + standin_setting("STANDIN_NOISE_DB", 0)) / 20);
    if (unit->agc) { /* an ideal one */
        float power = 0;
        for (size_t k = 0; k < 2 * count; k++) power += ((float *)air)[k] * ((float *)air)[k];
        scale = AGC_STEPS / sqrtf(power / (2 * count));
    }
    for (size_t k = 0; k < 2 * count; k++) values[k] = convert(scale * ((float *)air)[k]);
    unit->next_s += count / unit->rate_hz;
}

static void render(Unit *unit, int8_t *values, size_t count) {
    Tones tones = read_tones();
    for (size_t piece; count; values += 2 * piece, count -= piece) {
        double old_samples = ceil((unit->new_from_s - unit->next_s) * unit->rate_hz);
        piece = fmin(fmin(count, PIECE), old_samples > 0 ? old_samples : PIECE);
        render_piece(unit, &tones, old_samples > 0 ? unit->old_hz : unit->new_hz, values, piece);
    }
}

void unit_cancel(Unit *unit) {
    unit->cancelled = true;
    sem_post(&unit->woken);
}

static void wait_unless_cancelled(Unit *unit, double seconds) {
    double until_s = now_s() + seconds;
    sem_clockwait(&unit->woken, CLOCK_MONOTONIC, &(struct timespec){until_s, fmod(until_s, 1) * 1e9});
}

void unit_jump(Unit *unit, double hz, double skipped_s) {
    unit_set(unit, "tune", hz);
    unit->old_hz = unit->new_hz = hz * (1 + standin_setting("STANDIN_PPM", 0) / 1e6);
    unit->next_s += skipped_s;
}

bool unit_has_ready(const Unit *unit, size_t count) { return unit->next_s + count / unit->rate_hz <= now_s(); }

bool unit_transfer(Unit *unit, int8_t *values, size_t count, size_t queued) {
    if (fault_file(unit, "crash", true)) raise(SIGSEGV);
    if ((now_s() - unit->next_s) * unit->rate_hz > queued + DEVICE_BUFFER && count > DEVICE_BUFFER) {
        render(unit, values, DEVICE_BUFFER);
        values += 2 * DEVICE_BUFFER, count -= DEVICE_BUFFER;
        unit->next_s = now_s();
    }
    for (;;) {
        if (unit->cancelled || unit_is_gone(unit)) return false;
        double left_s = unit_has_fault(unit, "stall") ? 1 : unit->next_s + count / unit->rate_hz - now_s();
        if (left_s <= 0) break;
        wait_unless_cancelled(unit, fmin(left_s, 0.02));
    }
    render(unit, values, count);
    return true;
}
