/* seat.h: one command of a launcher, and the worker that it is running now, from the master's side.
 *
 *     EMPTY -> LAUNCHED -> GREETED -> UP
 *       ^         |           |       |
 *       +-------- LEAVING <---+-------+        and from these two to CLOSED, for good
 *       |         |
 *       +-------- WITHDRAWING
 *
 * Nothing here blocks, so a worker that is slow to come or to go holds up no other. */
#ifndef QN_SEAT_H
#define QN_SEAT_H

#include "base/child.h"
#include "worker/channel.h"
#include "worker/launcher.h"
#include "worker/roster.h"

#include <poll.h>

typedef enum qn_seat_state {
    QN_SEAT_EMPTY,
    QN_SEAT_LAUNCHED,
    QN_SEAT_GREETED, /* it is preparing the job */
    QN_SEAT_UP,
    QN_SEAT_LEAVING,     /* its stdin is closed; SIGTERM and SIGKILL follow */
    QN_SEAT_WITHDRAWING, /* its command was killed, and the child is now its withdrawal */
    QN_SEAT_CLOSED,
} qn_seat_state;

/* What the seats of a pool share. */
typedef struct qn_crew {
    qn_launcher launcher;
    qn_awake_clock clock;
    uint64_t excused_until_ms; /* a loss before then comes of the master's own pause */
    uint32_t next_worker;
    size_t open_seats;
    bool has_told_of_delay;
    qn_report_handler *handler; /* NULL while the pool closes */
    void *context;

    /* Why a seat last closed. A refusal, such as another version, ends the job at once. */
    quern_status status;
    quern_error error;
    bool refused;
} qn_crew;

typedef struct qn_seat {
    qn_crew *crew;
    qn_roster command, withdrawal;
    char host[256]; /* empty until it is known */
    bool is_host_fixed;
    qn_seat_state state;
    bool is_last_worker; /* none will follow this one */
    bool has_served;     /* some worker of it has been up */
    unsigned false_starts;

    qn_child child;
    qn_channel channel;
    qn_tail errors;
    uint64_t state_since_ms, heard_ms;
    unsigned signals_left;            /* SIGTERMs, and then a SIGKILL */
    char why_leaving[QN_SHORT_BYTES]; /* empty if its exit status must say */

    bool was_up;
    bool announced; /* as UP, with this number, and not yet as LOST */
    uint32_t worker;
    uint32_t *attempts;
    size_t attempt_count, attempt_capacity;
} qn_seat;

#define QN_SEAT_DESCRIPTORS 3

/* For the launcher's command of that `index`. Release the seat after a failure too. */
quern_status qn_seat_init(qn_seat *seat, qn_crew *crew, size_t index, quern_error *err);
/* Whether it is empty, and has waited long enough to be filled by `launch`. */
bool qn_seat_is_due(const qn_seat *seat);
void qn_seat_launch(qn_seat *seat);
/* Says what to wait for. Returns true if that is the end of a process, which poll cannot see. */
bool qn_seat_interest(const qn_seat *seat, struct pollfd polled[QN_SEAT_DESCRIPTORS]);
/* Reads, writes, reports and keeps time. */
quern_status qn_seat_tend(qn_seat *seat, const struct pollfd polled[QN_SEAT_DESCRIPTORS],
                          quern_error *err);

quern_status qn_seat_start(qn_seat *seat, uint32_t attempt, quern_bytes description,
                           quern_error *err);
/* Returns false if the attempt is not here. */
bool qn_seat_cancel(qn_seat *seat, uint32_t attempt);
/* The seat is CLOSED once it has been tended for long enough. */
void qn_seat_retire(qn_seat *seat);
void qn_seat_release(qn_seat *seat);

#endif
