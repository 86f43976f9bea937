#pragma once

#include <variant>

#include "format/features.hpp"
#include "format/slice.hpp"

// What the log is made of. A record's position in `Record` is its number on disk.
namespace sf {

/// The next free value of each counter.
struct Counters {
  NodeId node = root_node + 1;
  ChunkId chunk{1};
  ExtentListId extent_list{1};
  uint64_t seq = 1;
};
void fields(auto& io, Is<Counters> auto& r) {
  io(r.node, r.chunk, r.extent_list, r.seq);
}

struct TxnInfo {
  TxnId id;
  int64_t time = 0;
  std::string action;  ///< "pack", "remove", ..., and after ": " its writer's message, if it has one
  std::string token;   ///< names a request that must not be carried out twice
  uint64_t first_seq = 0;

  static std::string action_with(std::string_view verb, std::string_view message) {
    return concat(verb, message.empty() ? "" : ": ", message);
  }
  std::string_view verb() const { return std::string_view{action}.substr(0, action.find(':')); }
  std::string_view message() const {
    return std::string_view{action}.substr(std::min(verb().size() + 2, action.size()));
  }
};
void fields(auto& io, Is<TxnInfo> auto& r) {
  io(r.id, r.time, r.action, r.token, r.first_seq);
}

struct Begin {
  TxnInfo txn;
  Digest previous{};
  Digest nonce{};  ///< makes the digest tell this attempt from every other
};
void fields(auto& io, Is<Begin> auto& r) {
  io(r.txn, r.previous, r.nonce);
}

struct End {
  Counters next;
};
void fields(auto& io, Is<End> auto& r) {
  io(r.next);
}

enum class NodeOp : uint8_t { create, update, move, remove, link };

struct NodeChange {
  NodeOp op = NodeOp::create;
  NodeId parent;
  Entry entry;
  /// For a move, the old path. For a link that gives a node its second name, the first.
  std::string from;
  NodeId from_parent;

  /// How many records of the exchanged stream this stands for.
  uint64_t stream_records() const { return op == NodeOp::link && !from.empty() ? 3 : 1; }
};

struct ExtentsAdded {
  static constexpr size_t most = 4096;
  ExtentListId list;
  std::vector<Extent> extents;
};
void fields(auto& io, Is<ExtentsAdded> auto& r) {
  io(r.list, r.extents);
}

/// A container is new, or has moved.
struct SliceSet {
  SliceRow row;
};
void fields(auto& io, Is<SliceSet> auto& r) {
  io(r.row);
}

struct HooksAdded {
  ChunkId container;
  std::vector<uint64_t> keys;
};
void fields(auto& io, Is<HooksAdded> auto& r) {
  io(r.container, r.keys);
}

struct AggregateInfo {
  AggregateId id;
  uint64_t size = 0;
  bool large = false;      ///< holds chunks of large files
  std::string storage_id;  ///< the storage's own id; informative only
};
void fields(auto& io, Is<AggregateInfo> auto& r) {
  io(r.id, r.size, r.large, r.storage_id);
}

/// These ids may be deleted, and are never used again.
struct AggregatesRetired {
  AggregateId first;
  AggregateId last;
};
void fields(auto& io, Is<AggregatesRetired> auto& r) {
  io(r.first, r.last);
}

struct DictionaryAdded {
  DictionaryId id;
  int64_t order = 0;  ///< the highest is the newest
  std::string bytes;
};
void fields(auto& io, Is<DictionaryAdded> auto& r) {
  io(r.id, r.order, r.bytes);
}

struct Tag {
  std::string name;
  TxnId txn;  ///< 0 deletes the tag
};
void fields(auto& io, Is<Tag> auto& r) {
  io(r.name, r.txn);
}

inline constexpr int64_t default_keep_seconds = int64_t{7} * 86400;

struct Retention {
  int64_t keep_seconds = default_keep_seconds;
  TxnId horizon;  ///< versions before this are whole only if they are tagged
};
void fields(auto& io, Is<Retention> auto& r) {
  io(r.keep_seconds, r.horizon);
}

/// Forgets the versions that were replaced or removed up to `cutoff`, and that no tag holds.
struct Expire {
  TxnId cutoff;
};
void fields(auto& io, Is<Expire> auto& r) {
  io(r.cutoff);
}

/// In every version, what used `from` uses `to`, which has the same bytes.
struct Redirect {
  ChunkId from;
  ChunkId to;
};
void fields(auto& io, Is<Redirect> auto& r) {
  io(r.from, r.to);
}

struct Quarantine {
  ChunkId chunk;
  bool damaged = true;
};
void fields(auto& io, Is<Quarantine> auto& r) {
  io(r.chunk, r.damaged);
}

/// A tree imported from a stream.
struct Origin {
  OriginId id;
  std::string prefix;
  std::string location;
  uint64_t next_seq = 0;  ///< the first record that has not been imported
  /// The last transaction that was: its first record, and a hash of all.
  uint64_t last_seq = 0;
  uint32_t last_hash = 0;
};
void fields(auto& io, Is<Origin> auto& r) {
  io(r.id, r.prefix, r.location, r.next_seq, r.last_seq, r.last_hash);
}

/// `count` ids of a stream, from `foreign` on, stand for the nodes from `local` on.
struct Alias {
  OriginId origin;
  NodeId foreign;
  uint64_t count = 0;
  NodeId local;
};
void fields(auto& io, Is<Alias> auto& r) {
  io(r.origin, r.foreign, r.count, r.local);
}

/// In a snapshot: a transaction that it covers.
struct PastTxn {
  TxnInfo txn;
  Digest digest{};
};
void fields(auto& io, Is<PastTxn> auto& r) {
  io(r.txn, r.digest);
}

/// In a snapshot: an entry as it was from `entry.born` until `died`, which is 0 while it lasts.
struct NodeVersion {
  Entry entry;
  TxnId died;
};

/// The attributes, time and stamp of the root, which has no row among the nodes, from `root.born` on.
struct RootSet {
  Entry root;
};
void fields(auto& io, Is<RootSet> auto& r) {
  io(r.root.born, r.root.attributes, r.root.mtime, r.root.stamp);
}

/// No slice uses it any more.
struct DictionaryDropped {
  DictionaryId id;
};
void fields(auto& io, Is<DictionaryDropped> auto& r) {
  io(r.id);
}

/// Forgets every version of a path and of all beneath it. None of them is current.
struct Purge {
  std::string path;
};
void fields(auto& io, Is<Purge> auto& r) {
  io(r.path);
}

/// Who made the transactions from `txn` on.
struct Author {
  TxnId txn;
  std::string user;
  std::string host;
};
void fields(auto& io, Is<Author> auto& r) {
  io(r.txn, r.user, r.host);
}

using Record =
    std::variant<Begin, End, NodeChange, ExtentsAdded, SliceSet, HooksAdded, AggregateInfo, AggregatesRetired,
                 DictionaryAdded, Tag, Retention, Expire, Redirect, Quarantine, Origin, Alias, PastTxn,
                 NodeVersion, RootSet, Feature, DictionaryDropped, Purge, Author>;

/// Codes the records of one block. Each entry is stored as its difference from the one before.
class RecordCoder {
 public:
  void write(const Record& record, std::string& block);
  /// Throws DamageError.
  void read(Decoder& block, Record& record);

 private:
  void write_entry(Encoder& out, const Entry& entry);
  void read_entry(Decoder& in, Entry& entry);

  Entry previous_;
};

}  // namespace sf
