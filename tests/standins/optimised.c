// What the tests build with -O2: optimised MODE SECONDS.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// Neither inlined nor left by a jump.
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

static volatile unsigned long sink;
static double seconds;

static double cpu_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline __attribute__((always_inline)) void inner_loop(int rounds) {
  for (int i = 0; i < rounds; ++i) sink = sink * 31 + 7;
}
static inline __attribute__((always_inline)) void outer_loop(int rounds) { inner_loop(rounds * 1000); }

// Only its callers tell its uses apart.
FRAME static void shared_leaf(int rounds) { outer_loop(rounds); }
FRAME static void seventy(void) { shared_leaf(70); }
// Its frame's size is not fixed, so its rules need the register that others use as they like.
FRAME static void thirty(size_t bytes) {
  volatile char* const room = __builtin_alloca(bytes);
  room[0] = 1;
  shared_leaf(30);
}
FRAME static void* shares(void* unused) {
  while (cpu_seconds() < seconds) seventy(), thirty(100 + sink % 100);
  return unused;
}

FRAME static void on_signal(int number) { shares(&number); }
FRAME static void interrupted(void) { raise(SIGUSR1); }

FRAME static void read_clock(void) {
  struct timespec now;
  while (cpu_seconds() < seconds) {
    for (int i = 0; i < 100000; ++i) clock_gettime(CLOCK_MONOTONIC, &now);
  }
}

FRAME static void recurse(int depth) {
  volatile char room[1024];
  room[0] = 1;
  depth == 0 ? (void)shares(NULL) : recurse(depth - 1);
  sink = room[0];
}

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
FRAME static void* wait_for_lock(void* unused) { return pthread_mutex_lock(&held) ? NULL : unused; }
FRAME static void long_nap(void) { usleep(30000); }
FRAME static void short_nap(size_t bytes) {
  volatile char* const room = __builtin_alloca(bytes);
  room[0] = 1;
  usleep(10000);
}
FRAME static void waits(void) {
  pthread_t thread;
  pthread_mutex_lock(&held);
  pthread_create(&thread, NULL, wait_for_lock, NULL);
  for (int i = 0; i < seconds * 25; ++i) long_nap(), short_nap(100 + i % 7);
}

int main(int count, char** arguments) {
  if (count != 3) return 2;
  const char* const mode = arguments[1];
  seconds = atof(arguments[2]);
  pthread_t thread;
  signal(SIGUSR1, on_signal);
  if (!strcmp(mode, "shares")) shares(NULL);
  if (!strcmp(mode, "thread") && pthread_create(&thread, NULL, shares, NULL) == 0) pthread_join(thread, NULL);
  if (!strcmp(mode, "signal")) interrupted();
  if (!strcmp(mode, "vdso")) read_clock();
  if (!strcmp(mode, "deep")) recurse(100);
  if (!strcmp(mode, "waits")) waits();
  return 0;
}
