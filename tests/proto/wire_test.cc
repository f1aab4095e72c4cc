#include "base/wire.h"

#include <protozero/pbf_writer.hpp>

#include <random>

#include "tests/support/fixtures.h"

namespace fleetprof {
namespace {

// Each field as text, and then why the rest could not be read.
template <typename Read>
Rows Transcript(Read read) {
  Rows fields;
  const absl::Status status = ReadWire([&] { read(fields); });
  fields.push_back(MessageOf(status));
  return fields;
}

void ReadWithWire(std::string_view bytes, Rows& fields) {
  for (Wire wire(bytes); wire.Next();) {
    if (wire.field() % 3 == 0) {
      wire.Skip();
    } else if (wire.is_bytes()) {
      fields.push_back(fmt::format("{} {}", wire.field(), wire.Bytes()));
    } else {
      fields.push_back(fmt::format("{} {}", wire.field(), wire.is_varint() ? wire.Int() : wire.Fixed()));
    }
  }
}

void ReadWithProtozero(std::string_view bytes, Rows& fields) {
  for (protozero::pbf_reader reader(bytes.data(), bytes.size()); reader.next();) {
    const auto add = [&](auto value) { fields.push_back(fmt::format("{} {}", reader.tag(), value)); };
    if (reader.tag() % 3 == 0) {
      reader.skip();
      continue;
    }
    switch (reader.wire_type()) {
      case protozero::pbf_wire_type::length_delimited: add(reader.get_string()); break;
      case protozero::pbf_wire_type::varint: add(reader.get_int64()); break;
      case protozero::pbf_wire_type::fixed64: add(reader.get_sfixed64()); break;
      default: add(reader.get_fixed32());
    }
  }
}

TEST(Wire, ReadsAndRefusesWhatProtozeroDoes) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 5000; ++round) {
    std::string bytes;
    protozero::pbf_writer writer(bytes);
    for (int field = 0; field < 4; ++field) {
      const uint32_t number = std::array{1, 14, 18'990, 20'000}[random() % 4] + (random() % 9);
      const uint64_t value = random() >> (random() % 64);
      switch (random() % 4) {
        case 0: writer.add_uint64(number, value); break;
        case 1: writer.add_fixed64(number, value); break;
        case 2: writer.add_fixed32(number, value); break;
        default: writer.add_string(number, std::string(value % 12, '\x80'));
      }
    }
    if (round % 3 != 0) bytes[random() % bytes.size()] = static_cast<char>(random());
    if (round % 3 == 1) bytes.resize(random() % bytes.size());
    ASSERT_EQ(Transcript([&](Rows& fields) { ReadWithWire(bytes, fields); }),
              Transcript([&](Rows& fields) { ReadWithProtozero(bytes, fields); }))
        << round;
  }
}

TEST(Wire, GoesOnToAnExpectedFieldOnlyIfItIsNext) {
  for (const uint32_t written : {1, 15, 16, 17, 32, 2047, 2064}) {
    std::string bytes;
    protozero::pbf_writer(bytes).add_uint64(written, 7);
    for (const uint32_t expected : {1, 15, 16, 17, 32, 2047}) {
      Wire wire(bytes);
      EXPECT_FALSE(wire.NextIsBytes(expected));
      EXPECT_EQ(wire.NextIsInt(expected), expected == written) << expected << " " << written;
      ASSERT_TRUE(expected == written || wire.Next());
      EXPECT_EQ(wire.field(), written);
      EXPECT_EQ(wire.Int(), 7);
      EXPECT_FALSE(wire.NextIsInt(expected));
    }
  }
}

}  // namespace
}  // namespace fleetprof
