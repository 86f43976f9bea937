#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "base/error.hpp"

namespace sf {

/// Appends one JSON object to a string. Keys are the program's own, and need no escaping.
class JsonWriter {
 public:
  explicit JsonWriter(std::string& out) : out_{out} { out_ += '{'; }

  template <class Number>
  [[gnu::always_inline]] JsonWriter& number(std::string_view key, Number value) {
    append(begin_member(key), value);
    return *this;
  }
  JsonWriter& decimal(std::string_view key, double value);
  JsonWriter& boolean(std::string_view key, bool value);
  /// For one of the program's own words, which needs no escaping.
  [[gnu::always_inline]] JsonWriter& word(std::string_view key, std::string_view value) {
    ((begin_member(key) += '"') += value) += '"';
    return *this;
  }
  /// Bytes that are not UTF-8 go under "KEY_base64" instead.
  JsonWriter& text(std::string_view key, std::string_view bytes);

  /// Opens an object: a member, or with no key an element of the open array.
  JsonWriter& begin_object(std::string_view key = {});
  JsonWriter& end_object();
  JsonWriter& begin_array(std::string_view key);
  JsonWriter& end_array();
  /// Closes the outermost object and the line.
  void end_line() { out_ += "}\n"; }

 private:
  // Inline, so that a key's length is known where it is copied: a stream has millions of members.
  [[gnu::always_inline]] std::string& begin_member(std::string_view key) {
    const bool follows_another = out_.back() != '{' && out_.back() != '[';
    if (key.empty()) return follows_another ? out_ += ',' : out_;
    const size_t start = out_.size() + static_cast<size_t>(follows_another);
    out_.resize(start + key.size() + 3, ',');
    char* quote = out_.data() + start;
    *quote = '"';
    std::ranges::copy(std::string_view{"\":"}, std::ranges::copy(key, quote + 1).out);
    return out_;
  }

  std::string& out_;
};

/// An object within a JsonDocument. A member of the wrong type is an Error that names it; null counts as
/// absent.
class JsonObject {
 public:
  std::optional<int64_t> integer(std::string_view key, int64_t lowest = 0, int64_t highest = INT64_MAX) const;
  std::optional<bool> boolean(std::string_view key) const;
  /// Looks under "KEY_base64" too.
  std::optional<std::string> text(std::string_view key) const;
  /// Empty if it is absent.
  std::vector<std::string> texts(std::string_view key) const;
  std::optional<JsonObject> object(std::string_view key) const;
  std::optional<std::vector<JsonObject>> objects(std::string_view key) const;

 private:
  friend class JsonDocument;
  explicit JsonObject(const void* value) : value_{value} {}

  const void* value_;
};

/// Parses one object after another into the same memory.
class JsonDocument {
 public:
  JsonDocument();
  ~JsonDocument();
  /// The result is valid until the next call. Throws Error.
  JsonObject parse(std::string_view text);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sf
