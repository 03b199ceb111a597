/* A monitor measures the machine while a run trains.
 *
 * The host samples each monitor on a thread of its own, on every rank: when training starts, and
 * then every `every_seconds`. A sample that fails or hangs costs a warning. No state is saved. */
#ifndef TRAINHOST_MONITOR_H
#define TRAINHOST_MONITOR_H

#include "base.h"

#define TH_KIND_MONITOR "monitor"

typedef int32_t th_activity;
enum { TH_ACTIVITY_UNKNOWN = 0, TH_ACTIVITY_BUSY = 1, TH_ACTIVITY_IDLE = 2 };

/* Receives the readings of one sample, which replace those of the sample before. Readings that were
 * added before an error are kept. */
typedef struct th_readings {
  uint32_t struct_size;
  void* context;
  /* The number is logged as monitor/TABLE/NAME. Of two with one name, the last counts. */
  th_error* (*add)(void* context, th_string name, double value)TH_NODISCARD;
  /* Optional to call. Says whether the run's hardware is busy, which helps the watchdog to detect a
   * hang. */
  th_error* (*set_activity)(void* context, th_activity activity)TH_NODISCARD;
} th_readings;

typedef struct th_monitor {
  uint32_t struct_size;
  th_error* (*sample)(void* instance, const th_readings* readings);
} th_monitor;

#endif
