#pragma once

#include "format/json.hpp"
#include "format/layout.hpp"
#include "stream/position.hpp"

namespace sf {

enum class StreamOp : uint8_t { create, update, move, remove, link };

/// One line of a stream.
struct StreamRecord {
  /// Which attributes the line gives.
  enum Given : uint16_t {
    type = 1,
    mode = 2,
    uid = 4,
    gid = 8,
    size = 16,
    mtime = 32,
    target = 64,
    xattrs = 128,
    device = 256
  };
  enum class More : uint8_t { unsaid, yes, no };

  uint64_t line = 0;
  uint64_t seq = 0;
  uint64_t txn = 0;
  StreamOp op = StreamOp::create;
  NodeId id;
  NodeId parent;
  std::string name;
  NodeId from_parent;
  std::string from_name;
  More more = More::unsaid;
  /// The stream is a whole tree, whatever its numbers.
  bool merged = false;
  /// The history before this record, if it starts a transaction, and after it, if it ends one.
  std::optional<HistoryId> prior_history;
  HistoryId history;
  uint16_t given = 0;
  Entry values;
  std::string link_target;
  Layout layout;

  /// Throws Error.
  static StreamRecord parse(const JsonObject& json);
  /// The one record of an empty tree. It gives a position, and changes nothing.
  bool is_placeholder() const { return id == root_node; }
  /// Copies the attributes that the line gives.
  void apply_to(Entry& entry) const;
};
// Views and stores keep hashes of these bytes, so the list cannot change.
void fields(auto& io, Is<StreamRecord> auto& r) {
  io(r.seq, r.txn, r.op, r.id, r.parent, r.name, r.from_parent, r.from_name, r.merged, r.given,
     r.values.attributes, r.values.size, r.values.mtime, r.link_target, r.layout);
}

/// Writes the members that StreamRecord::parse reads from "layout".
void write_layout(JsonWriter& json, const Layout& layout);

}  // namespace sf
