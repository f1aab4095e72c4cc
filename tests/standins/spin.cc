// A program to profile, whose time goes to known functions: spin MODE SECONDS [LIBRARY]. It sets itself up, prints a
// line, waits for a line or the end of its input, and then uses that much CPU time. It is also built as a library.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <string>

// Each step waits for the division before it, so that its time does not depend on where the code lies.
#define FP_SPIN(steps)                                           \
  for (uint64_t i = 0, state = 1; i < (steps); ++i) {            \
    state = ((state + i) | 0x7000000000000000) / ((i & 15) + 3); \
  }

namespace work {

void Seventy(uint64_t steps) { FP_SPIN(7 * steps) }
void Thirty(uint64_t steps) { FP_SPIN(3 * steps) }
void CallsSeventy(uint64_t steps) { Seventy(steps); }
void CallsThirty(uint64_t steps) { Thirty(steps); }

}  // namespace work

namespace {

using Step = void (*)(uint64_t);

void Hidden(uint64_t steps) { FP_SPIN(10 * steps) }

void Shares(uint64_t steps) {
  work::CallsSeventy(steps);
  work::CallsThirty(steps);
}

void ReadZeros(uint64_t /*steps*/) {
  static const int zeros = open("/dev/zero", O_RDONLY | O_CLOEXEC);
  static char buffer[1 << 20];
  if (read(zeros, buffer, sizeof(buffer)) < 0) std::abort();
}

void StartAndJoin(uint64_t /*steps*/) {
  const auto nothing = [](void* unused) { return unused; };
  pthread_t thread{};
  if (pthread_create(&thread, nullptr, nothing, nullptr) != 0 || pthread_join(thread, nullptr) != 0) std::abort();
}

Step step = Shares;
double seconds = 0;

void* Run(void* /*unused*/) {
  for (timespec used{}; static_cast<double>(used.tv_sec) + (static_cast<double>(used.tv_nsec) / 1e9) < seconds;) {
    // Rounds of one length could fall in step with the sampling.
    step(5000 + (random() % 10000));
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  }
  return nullptr;
}

// Copies a function into memory that no file is behind, and names it as a JIT does.
Step Compile() {
  constexpr size_t kBytes = 512;
  void* const code = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::memcpy(code, reinterpret_cast<void*>(Hidden), kBytes);
  __builtin___clear_cache(static_cast<char*>(code), static_cast<char*>(code) + kBytes);
  std::FILE* const map = std::fopen(("/tmp/perf-" + std::to_string(getpid()) + ".map").c_str(), "we");
  const auto start = reinterpret_cast<uintptr_t>(code);
  std::fprintf(map, "%zx %zx stale\nnonsense\n%zx %zx JS:hot loop\n", start, kBytes, start, kBytes);
  std::fclose(map);
  return reinterpret_cast<Step>(code);
}

}  // namespace

extern "C" void Exported(uint64_t steps) { Hidden(steps); }

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const std::string mode = argv[1];
  seconds = std::strtod(argv[2], nullptr);
  if (mode == "kernel") step = ReadZeros;
  if (mode == "jit") step = Compile();
  if (mode == "churn") step = StartAndJoin;
  if (mode == "library") step = reinterpret_cast<Step>(dlsym(dlopen(argv[3], RTLD_NOW), "Exported"));
  std::puts("ready");
  std::fflush(stdout);
  std::getchar();
  if (mode == "thread") {
    const auto named = [](void* unused) {
      pthread_setname_np(pthread_self(), "spinner");
      return Run(unused);
    };
    pthread_t thread{};
    return pthread_create(&thread, nullptr, named, nullptr) != 0 || pthread_join(thread, nullptr) != 0 ? 1 : 0;
  }
  Run(nullptr);
  std::puts("done");
  std::fflush(stdout);
  std::getchar();
}
