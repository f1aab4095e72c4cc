// A thread's registers and stack, from which its callers are found. Neither ever leaves the agent.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace fleetprof::agent {

struct UserState {
  // Registers have DWARF's numbers. kPerfRegisters has those of what perf gives for the bits of kPerfMask, in order.
#if defined(__x86_64__)
  static constexpr size_t kFramePointer = 6;
  static constexpr size_t kStackPointer = 7;
  static constexpr uint64_t kPerfMask = 0xFF01FF;
  static constexpr auto kPerfRegisters =
      std::to_array<uint8_t>({0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15});
  static constexpr uint64_t kAddressBits = ~uint64_t{0};
#elif defined(__aarch64__)
  static constexpr size_t kFramePointer = 29;
  static constexpr size_t kStackPointer = 31;
  static constexpr uint64_t kPerfMask = (uint64_t{1} << 33) - 1;
  static constexpr auto kPerfRegisters =
      std::to_array<uint8_t>({0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                              17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32});
  // Return addresses may be signed in the rest.
  static constexpr uint64_t kAddressBits = (uint64_t{1} << 48) - 1;
#else
#error "the agent unwinds stacks on x86-64 and arm64"
#endif
  static constexpr size_t kProgramCounter = kPerfRegisters.size() - 1;
  // The most that the kernel copies.
  static constexpr size_t kMaxStackBytes = 65528;

  uint64_t pc() const { return registers[kProgramCounter]; }
  uint64_t sp() const { return registers[kStackPointer]; }

  std::array<uint64_t, kPerfRegisters.size()> registers{};
  // Of a waiting thread the kernel tells only those two.
  bool has_only_pc_and_sp = false;
  // From the stack pointer up.
  std::string stack;
};

}  // namespace fleetprof::agent
