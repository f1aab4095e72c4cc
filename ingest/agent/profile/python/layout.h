// Where each version of CPython keeps what a stack is read from, on 64-bit machines, by its headers. They hold within a
// minor version.
#pragma once

#include <array>
#include <cstdint>

namespace fleetprof::agent {

struct PythonLayout {
  static constexpr uint16_t kNone = UINT16_MAX;

  int minor = 0;
  // Of _PyRuntimeState and PyInterpreterState. From 3.13 on, the runtime itself tells them.
  uint32_t first_interpreter = 0;
  uint32_t next_interpreter = 0;
  uint32_t first_thread = 0;
  // Of PyThreadState. In 3.11 and 3.12, `frame` leads to a _PyCFrame, which has it at `frame_in_cframe`.
  uint16_t next_thread = 8;
  uint16_t thread_id = 0;
  uint16_t frame = 0;
  uint16_t frame_in_cframe = kNone;
  // Of a frame. Its instruction is a number up to 3.10, and then an address.
  uint16_t caller = 0;
  uint16_t code = 0;
  uint16_t instruction = 0;
  uint16_t is_entry = kNone;
  uint16_t owner = kNone;
  // Of PyCodeObject. From 3.11 on the name is the qualified one.
  uint16_t name = 0;
  uint16_t file = 0;
  uint16_t first_line = 0;
  uint16_t lines = 0;
  uint16_t instructions = kNone;
  // Where the characters of a compact string start.
  uint16_t ascii_text = 0;
  uint16_t other_text = 0;
};

// clang-format off
inline constexpr std::array<PythonLayout, 5> kPythonLayouts = {{
    {.minor = 9, .first_interpreter = 32, .first_thread = 8, .thread_id = 176, .frame = 24,
     .caller = 24, .code = 32, .instruction = 104,
     .name = 112, .file = 104, .first_line = 40, .lines = 120, .ascii_text = 48, .other_text = 72},
    {.minor = 10, .first_interpreter = 32, .first_thread = 8, .thread_id = 176, .frame = 24,
     .caller = 24, .code = 32, .instruction = 96,
     .name = 112, .file = 104, .first_line = 40, .lines = 120, .ascii_text = 48, .other_text = 72},
    {.minor = 11, .first_interpreter = 40, .first_thread = 16, .thread_id = 152, .frame = 56, .frame_in_cframe = 8,
     .caller = 48, .code = 32, .instruction = 56, .is_entry = 68,
     .name = 128, .file = 112, .first_line = 72, .lines = 136, .instructions = 184, .ascii_text = 48, .other_text = 72},
    {.minor = 12, .first_interpreter = 40, .first_thread = 72, .thread_id = 136, .frame = 56, .frame_in_cframe = 0,
     .caller = 8, .code = 0, .instruction = 56, .owner = 70,
     .name = 128, .file = 112, .first_line = 68, .lines = 136, .instructions = 192, .ascii_text = 40, .other_text = 56},
    {.minor = 13, .thread_id = 152, .frame = 72,
     .caller = 8, .code = 0, .instruction = 56, .owner = 70,
     .name = 128, .file = 112, .first_line = 68, .lines = 136, .instructions = 200, .ascii_text = 40, .other_text = 56},
}};
// clang-format on

}  // namespace fleetprof::agent
