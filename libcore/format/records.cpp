#include "format/records.hpp"

#include <algorithm>

#include "base/entry_path.hpp"

namespace sf {
namespace {

int64_t difference(uint64_t value, uint64_t base) {
  return static_cast<int64_t>(value - base);
}

uint64_t read_sum(Decoder& in, uint64_t base) {
  return base + static_cast<uint64_t>(in.next<int64_t>());
}

template <size_t Kind = 0>
void become(Record& record, size_t kind) {
  if constexpr (Kind == std::variant_size_v<Record>) {
    Decoder::malformed();
  } else if (kind == Kind) {
    record.emplace<Kind>();
  } else {
    become<Kind + 1>(record, kind);
  }
}

}  // namespace

void RecordCoder::write_entry(Encoder& out, const Entry& entry) {
  const size_t shared = std::ranges::mismatch(entry.path, previous_.path).in1 - entry.path.begin();
  const bool new_attributes = entry.attributes != previous_.attributes;
  out(shared, std::string_view{entry.path}.substr(shared), new_attributes);
  if (new_attributes) out(entry.attributes);
  out(difference(entry.id.value, previous_.id.value), difference(entry.chunk.value, previous_.chunk.value),
      entry.extents, entry.stored_referent(), difference(entry.mtime.seconds, previous_.mtime.seconds),
      difference(entry.mtime.nanoseconds, previous_.mtime.nanoseconds), entry.size);
  out.raw(bytes_of(entry.stamp));
  previous_.path.replace(shared, std::string::npos, entry.path, shared);
  if (new_attributes) previous_.attributes = entry.attributes;
  previous_.id = entry.id;
  previous_.chunk = entry.chunk;
  previous_.mtime = entry.mtime;
}

void RecordCoder::read_entry(Decoder& in, Entry& entry) {
  const auto shared = in.next<size_t>();
  if (shared > previous_.path.size()) Decoder::malformed();
  previous_.path.resize(shared);
  previous_.path += in.next<std::string_view>();
  if (in.next<bool>()) in(previous_.attributes);
  previous_.id.value = read_sum(in, previous_.id.value);
  previous_.chunk.value = read_sum(in, previous_.chunk.value);
  in(previous_.extents);
  previous_.set_stored_referent(in.next<std::string_view>());
  previous_.mtime.seconds = static_cast<int64_t>(read_sum(in, previous_.mtime.seconds));
  previous_.mtime.nanoseconds = static_cast<uint32_t>(read_sum(in, previous_.mtime.nanoseconds));
  in(previous_.size);
  previous_.stamp = load<uint32_t>(in.raw(sizeof(uint32_t)));
  if (!is_normal_path(previous_.path)) Decoder::malformed();
  entry = previous_;
}

void RecordCoder::write(const Record& record, std::string& block) {
  Encoder out{block};
  out(record.index());
  std::visit(
      [&]<class Kind>(const Kind& value) {
        if constexpr (std::same_as<Kind, NodeChange>) {
          out(value.op, value.parent, value.from, value.from_parent);
          write_entry(out, value.entry);
        } else if constexpr (std::same_as<Kind, NodeVersion>) {
          out(value.entry.born, value.died);
          write_entry(out, value.entry);
        } else {
          out(value);
        }
      },
      record);
}

void RecordCoder::read(Decoder& block, Record& record) {
  if (const auto kind = block.next<size_t>(); kind != record.index()) become(record, kind);
  std::visit(
      [&]<class Kind>(Kind& value) {
        if constexpr (std::same_as<Kind, NodeChange>) {
          block(value.op, value.parent, value.from, value.from_parent);
          if (value.op > NodeOp::link || !(value.from.empty() || is_normal_path(value.from)))
            Decoder::malformed();
          read_entry(block, value.entry);
        } else if constexpr (std::same_as<Kind, NodeVersion>) {
          const auto born = block.next<TxnId>();
          block(value.died);
          read_entry(block, value.entry);
          value.entry.born = born;
        } else {
          block(value);
        }
      },
      record);
}

}  // namespace sf
