/* All that the kernels need from the operating system: threads, a clock and huge pages. */
#include <stddef.h>
#include <stdint.h>
#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#else
#include <pthread.h>
#include <sys/mman.h>
#include <time.h>
#endif

#define fetch_and_increment(counter) __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED)

/* A thread that calls `function(argument)`. It must stay at its address until it is joined. */
typedef struct {
    void (*function)(void *);
    void *argument;
#ifdef _WIN32
    HANDLE handle;
#else
    pthread_t handle;
#endif
} Thread;

/* `start_thread` returns whether the thread has started. `read_clock` returns a monotonic time in
   units of about 1/15 s. */
#ifdef _WIN32
static DWORD WINAPI run_thread(void *thread) {
    ((Thread *)thread)->function(((Thread *)thread)->argument);
    return 0;
}

static inline int start_thread(Thread *thread) {
    thread->handle = CreateThread(NULL, 0, run_thread, thread, 0, NULL);
    return thread->handle != NULL;
}

static inline void join_thread(Thread *thread) {
    WaitForSingleObject(thread->handle, INFINITE);
    CloseHandle(thread->handle);
}

static inline int64_t read_clock(void) {
    return GetTickCount64() >> 6;
}
#else
static void *run_thread(void *thread) {
    ((Thread *)thread)->function(((Thread *)thread)->argument);
    return NULL;
}

static inline int start_thread(Thread *thread) {
    return pthread_create(&thread->handle, NULL, run_thread, thread) == 0;
}

static inline void join_thread(Thread *thread) {
    pthread_join(thread->handle, NULL);
}

#ifndef CLOCK_MONOTONIC_COARSE
#define CLOCK_MONOTONIC_COARSE CLOCK_MONOTONIC
#endif

static inline int64_t read_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * 16 + (now.tv_nsec >> 26);
}
#endif

/* Return true about 15 times a second on each thread. */
static inline int is_signal_check_due(void) {
    static _Thread_local int64_t last;
    int64_t tick = read_clock(), before = last;
    last = tick;
    return tick != before;
}

/* Small pages cost more to fault in than to fill, and scatter a buffer over the cache unevenly. */
static inline void prefer_huge_pages(void *start, size_t bytes) {
#ifdef MADV_HUGEPAGE
    madvise(start, bytes, MADV_HUGEPAGE);
#endif
}
