#include "format/json.hpp"

#include <rapidjson/document.h>
#include <rapidjson/error/en.h>
#include <rapidjson/writer.h>

#include "base/base64.hpp"
#include "base/quoting.hpp"

namespace sf {
namespace {

/// The output stream that RapidJSON writes to.
struct StringSink {
  using Ch = char;
  void Put(char letter) const { out += letter; }
  void Flush() const {}
  std::string& out;
};

// RapidJSON's ASCII encoder finds this by its argument.
void PutUnsafe(StringSink& sink, char letter) {
  sink.Put(letter);
}

template <class Target>
void write_string(std::string& out, std::string_view text) {
  StringSink sink{out};
  rapidjson::Writer<StringSink, rapidjson::UTF8<>, Target>{sink}.String(
      text.empty() ? "" : text.data(), static_cast<rapidjson::SizeType>(text.size()));
}

const rapidjson::Value* find_member(const void* object, std::string_view key) {
  for (const auto& member : static_cast<const rapidjson::Value*>(object)->GetObject()) {
    if (key == std::string_view{member.name.GetString(), member.name.GetStringLength()}) {
      return member.value.IsNull() ? nullptr : &member.value;
    }
  }
  return nullptr;
}

void expect(bool holds, std::string_view key, std::string_view what) {
  if (!holds) throw Error{"\"", key, "\" must be ", what};
}

}  // namespace

JsonWriter& JsonWriter::decimal(std::string_view key, double value) {
  begin_member(key) += with_decimals(value, 4);
  return *this;
}

JsonWriter& JsonWriter::boolean(std::string_view key, bool value) {
  begin_member(key) += value ? "true" : "false";
  return *this;
}

JsonWriter& JsonWriter::text(std::string_view key, std::string_view bytes) {
  if (!is_utf8(bytes)) {
    write_string<rapidjson::UTF8<>>(begin_member(concat(key, "_base64")), to_base64(bytes));
  } else if (needs_quoting(bytes)) {
    // JSON would let the C1 control characters through to a terminal.
    write_string<rapidjson::ASCII<>>(begin_member(key), bytes);
  } else if (std::ranges::none_of(bytes, [](char letter) { return letter == '"' || letter == '\\'; })) {
    word(key, bytes);
  } else {
    write_string<rapidjson::UTF8<>>(begin_member(key), bytes);
  }
  return *this;
}

JsonWriter& JsonWriter::begin_object(std::string_view key) {
  begin_member(key) += '{';
  return *this;
}

JsonWriter& JsonWriter::end_object() {
  out_ += '}';
  return *this;
}

JsonWriter& JsonWriter::begin_array(std::string_view key) {
  begin_member(key) += '[';
  return *this;
}

JsonWriter& JsonWriter::end_array() {
  out_ += ']';
  return *this;
}

std::optional<int64_t> JsonObject::integer(std::string_view key, int64_t lowest, int64_t highest) const {
  const rapidjson::Value* value = find_member(value_, key);
  if (value == nullptr) return std::nullopt;
  if (!value->IsInt64() || value->GetInt64() < lowest || value->GetInt64() > highest) {
    expect(false, key, concat("a whole number from ", lowest, " to ", highest));
  }
  return value->GetInt64();
}

std::optional<bool> JsonObject::boolean(std::string_view key) const {
  const rapidjson::Value* value = find_member(value_, key);
  if (value == nullptr) return std::nullopt;
  expect(value->IsBool(), key, "true or false");
  return value->GetBool();
}

std::optional<std::string> JsonObject::text(std::string_view key) const {
  const rapidjson::Value* plain = find_member(value_, key);
  const rapidjson::Value* value = plain != nullptr ? plain : find_member(value_, concat(key, "_base64"));
  if (value == nullptr) return std::nullopt;
  expect(value->IsString(), key, "a string");
  const std::string_view text{value->GetString(), value->GetStringLength()};
  if (plain != nullptr) return std::string{text};
  std::optional<std::string> bytes = from_base64(text);
  expect(bytes.has_value(), concat(key, "_base64"), "base64");
  return bytes;
}

std::vector<std::string> JsonObject::texts(std::string_view key) const {
  const rapidjson::Value* value = find_member(value_, key);
  std::vector<std::string> elements;
  if (value == nullptr) return elements;
  expect(value->IsArray(), key, "an array");
  for (const rapidjson::Value& element : value->GetArray()) {
    expect(element.IsString(), key, "an array of strings");
    elements.emplace_back(element.GetString(), element.GetStringLength());
  }
  return elements;
}

std::optional<JsonObject> JsonObject::object(std::string_view key) const {
  const rapidjson::Value* value = find_member(value_, key);
  if (value == nullptr) return std::nullopt;
  expect(value->IsObject(), key, "an object");
  return JsonObject{value};
}

std::optional<std::vector<JsonObject>> JsonObject::objects(std::string_view key) const {
  const rapidjson::Value* value = find_member(value_, key);
  if (value == nullptr) return std::nullopt;
  expect(value->IsArray(), key, "an array");
  std::vector<JsonObject> elements;
  for (const rapidjson::Value& element : value->GetArray()) {
    expect(element.IsObject(), key, "an array of objects");
    elements.push_back(JsonObject{&element});
  }
  return elements;
}

struct JsonDocument::State {
  alignas(std::max_align_t) std::array<char, 16 * KiB> memory;
  rapidjson::MemoryPoolAllocator<> allocator{memory.data(), memory.size()};
  rapidjson::Document document{&allocator};
  std::string text;
};

JsonDocument::JsonDocument() : state_{std::make_unique<State>()} {}
JsonDocument::~JsonDocument() = default;

JsonObject JsonDocument::parse(std::string_view text) {
  if (text.contains('\0')) throw Error{"not JSON: it has a NUL byte, as compressed data and UTF-16 do"};
  rapidjson::Document& document = state_->document;
  document.SetNull();
  state_->allocator.Clear();
  state_->text = text;
  // Iterative parsing keeps deep nesting off the call stack.
  document.ParseInsitu<rapidjson::kParseIterativeFlag | rapidjson::kParseValidateEncodingFlag>(
      state_->text.data());
  if (document.HasParseError()) {
    throw Error{"not JSON at column ", document.GetErrorOffset() + 1, ": ",
                rapidjson::GetParseError_En(document.GetParseError()),
                " Each line must be one whole object."};
  }
  if (!document.IsObject()) throw Error{"not a JSON object"};
  return JsonObject{static_cast<const rapidjson::Value*>(&document)};
}

}  // namespace sf
