#pragma once

#include <bit>
#include <cstring>
#include <limits>
#include <vector>

#include "base/entry.hpp"
#include "base/error.hpp"

namespace sf {

static_assert(std::endian::native == std::endian::little,
              "fixed-width fields are stored as they lie in memory");

template <class Value>
std::string_view bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <class Value>
Value load(const char* bytes) {
  Value value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <class Value>
Value load(std::string_view bytes) {
  Value value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

/// Big-endian, so that numbers sort as bytes.
inline void append_sortable(std::string& out, uint64_t number) {
  out += bytes_of(std::byteswap(number));
}
inline uint64_t load_sortable(const char* bytes) {
  return std::byteswap(load<uint64_t>(bytes));
}

// A type is stored by listing its fields once, for both directions: `fields(io, value)` calls `io(...)`.
template <class Self, class Type>
concept Is = std::same_as<std::remove_const_t<Self>, Type>;

class Decoder;

void fields(auto& io, Is<Timestamp> auto& time) {
  io(time.seconds, time.nanoseconds);
}
void fields(auto& io, Is<Extent> auto& extent) {
  io(extent.offset, extent.length, extent.chunk);
}
void fields(auto& io, Is<Attributes> auto& a) {
  io(a.mode, a.uid, a.gid, a.device, a.linked, a.origin, a.xattrs);
}
template <Is<Entry> Self>
void fields(auto& io, Self& e) {
  std::string_view referent = e.stored_referent();
  io(e.path, e.id, e.attributes, e.size, e.mtime, e.chunk, e.extents, referent, e.stamp, e.born);
  if constexpr (std::same_as<std::remove_cvref_t<decltype(io)>, Decoder>) e.set_stored_referent(referent);
}

/// Appends numbers as LEB128 (signed ones zigzagged), and strings and lists after their length.
class Encoder {
 public:
  explicit Encoder(std::string& out) : out_{out} {}

  template <class... Values>
  void operator()(const Values&... values) {
    ++depth_;
    (put(values), ...);
    if (--depth_ == 0) flush();
  }
  void raw(std::string_view bytes) {
    if (depth_ > 0 && held_ + bytes.size() <= pending_.size()) {
      held_ += bytes.copy(pending_.data() + held_, bytes.size());
      return;
    }
    flush();
    out_ += bytes;
  }

 private:
  static constexpr size_t longest_varint = 10;

  void flush() { out_.append(pending_.data(), std::exchange(held_, 0)); }
  [[gnu::noinline]] void put_long(uint64_t rest) {
    if (held_ + longest_varint > pending_.size()) flush();
    size_t at = held_;
    for (; rest >= 128; rest >>= 7) pending_[at++] = static_cast<char>(rest | 128);
    pending_[at] = static_cast<char>(rest);
    held_ = at + 1;
  }
  [[gnu::always_inline]] void put_varint(uint64_t number) {
    if (number >= 128 || held_ == pending_.size()) return put_long(number);
    pending_[held_++] = static_cast<char>(number);
  }
  template <class Value>
  [[gnu::always_inline]] void put(const Value& value) {
    if constexpr (std::is_enum_v<Value> || std::unsigned_integral<Value>) {
      put_varint(static_cast<uint64_t>(value));
    } else if constexpr (std::signed_integral<Value>) {
      put(static_cast<uint64_t>(value) << 1 ^ static_cast<uint64_t>(int64_t{value} >> 63));
    } else if constexpr (std::convertible_to<Value, std::string_view>) {
      put(value.size());
      raw(value);
    } else {
      fields(*this, value);
    }
  }
  template <class Kind>
  void put(const Id<Kind>& id) {
    put(id.value);
  }
  template <size_t Size>
  void put(const std::array<char, Size>& bytes) {
    raw(bytes_of(bytes));
  }
  template <class Item>
  void put(const std::vector<Item>& items) {
    put(items.size());
    for (const Item& item : items) put(item);
  }

  std::string& out_;
  /// Appending to a string a byte at a time is several times slower.
  std::array<char, 256> pending_;
  size_t held_ = 0;
  unsigned depth_ = 0;
};

/// Reads what Encoder wrote. No length is trusted beyond the bytes that are there.
class Decoder {
 public:
  explicit Decoder(std::string_view in) : in_{in} {}

  template <class... Values>
  void operator()(Values&... values) {
    (get(values), ...);
  }
  template <class Value>
  Value next() {
    Value value{};
    get(value);
    return value;
  }
  std::string_view raw(uint64_t length) {
    if (length > in_.size()) malformed();
    const std::string_view bytes{in_.begin(), in_.begin() + length};
    in_.remove_prefix(length);
    return bytes;
  }
  bool done() const { return in_.empty(); }
  [[noreturn]] static void malformed() { throw DamageError{"malformed record"}; }

 private:
  [[gnu::always_inline]] uint64_t varint() {
    if (in_.empty() || static_cast<unsigned char>(in_[0]) >= 128) return long_varint();
    const auto byte = static_cast<unsigned char>(in_[0]);
    in_.remove_prefix(1);
    return byte;
  }

  [[gnu::noinline]] uint64_t long_varint() {
    uint64_t value = 0;
    for (size_t at = 0; at < std::min<size_t>(in_.size(), 10); ++at) {
      const auto byte = static_cast<unsigned char>(in_[at]);
      value |= uint64_t{byte & 127U} << 7 * at;
      if (byte >= 128) continue;
      in_.remove_prefix(at + 1);
      return value;
    }
    malformed();
  }
  template <class Value>
  void get(Value& value) {
    if constexpr (std::is_enum_v<Value>) {
      value = static_cast<Value>(next<std::underlying_type_t<Value>>());
    } else if constexpr (std::unsigned_integral<Value>) {
      const uint64_t wide = varint();
      if (wide > std::numeric_limits<Value>::max()) malformed();
      value = static_cast<Value>(wide);
    } else if constexpr (std::signed_integral<Value>) {
      const uint64_t zigzag = varint();
      value = static_cast<Value>(zigzag >> 1 ^ (0 - (zigzag & 1)));
    } else if constexpr (std::convertible_to<Value, std::string_view>) {
      value = raw(varint());
    } else {
      fields(*this, value);
    }
  }
  template <class Kind>
  void get(Id<Kind>& id) {
    id.value = varint();
  }
  template <size_t Size>
  void get(std::array<char, Size>& bytes) {
    raw(Size).copy(bytes.data(), Size);
  }
  template <class Item>
  void get(std::vector<Item>& items) {
    items.clear();
    for (uint64_t count = varint(); count > 0; --count) get(items.emplace_back());
  }

  std::string_view in_;
};

template <class... Values>
std::string encode(const Values&... values) {
  std::string bytes;
  Encoder{bytes}(values...);
  return bytes;
}

}  // namespace sf
