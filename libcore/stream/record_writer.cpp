#include "stream/record_writer.hpp"

#include "format/entry_json.hpp"

namespace sf {

void RecordWriter::held_layout(JsonWriter& json, const Entry& entry) {
  if (entry.layout().empty()) return;
  const Layout layout = Layout::decode(entry.layout());
  if (layout.kind == Layout::Kind::none) return;
  write_layout(json.begin_object("layout"), layout);
  json.end_object();
}

void RecordWriter::begin(uint64_t txn, uint64_t first_seq, bool merged) {
  txn_ = txn;
  seq_ = first_seq_ = first_seq;
  merged_ = merged;
}

JsonWriter RecordWriter::start_line(std::string_view op, NodeId id, NodeId parent) {
  line_.clear();
  JsonWriter json{line_};
  json.number("seq", seq_).number("txn", txn_).word("op", op).number("id", id).number("parent", parent);
  return json;
}

void RecordWriter::print_line(JsonWriter& json) {
  if (seq_ == first_seq_ && merged_) {
    json.boolean("merged", true);
  } else if (seq_ == first_seq_ && seq_ > 1) {
    json.word("follows", StreamPosition{seq_ - 1, history_}.str());
  }
  output_.print(line_end_, line_);
  line_end_ = ",\"more\":true}\n";
  ++seq_;
}

void RecordWriter::write_line(std::string_view op, const Entry& entry, NodeId parent, std::string_view path,
                              bool with_attributes, const NodeChange* move) {
  if (seq_ <= skip_through) {
    ++seq_;
    return;
  }
  JsonWriter json = start_line(op, entry.id, parent);
  if (parent != entry.id) json.text("name", name_of(path));
  if (with_paths_) json.text("path", path);
  if (move != nullptr) {
    json.number("from_parent", move->from_parent).text("from_name", name_of(move->from));
    if (with_paths_) json.text("from_path", move->from);
  }
  if (with_attributes) {
    write_attributes(json, entry);
    layout_(json, entry);
  }
  print_line(json);
}

void RecordWriter::write(const NodeChange& change) {
  const Entry& entry = change.entry;
  switch (change.op) {
    case NodeOp::create: return write_line("create", entry, change.parent, entry.path, true);
    case NodeOp::update:
      return write_line("update", entry, entry.attributes.linked ? entry.id : change.parent, entry.path,
                        true);
    case NodeOp::move: return write_line("move", entry, change.parent, entry.path, true, &change);
    case NodeOp::remove: return write_line("delete", entry, change.parent, entry.path, false);
    case NodeOp::link:
      if (!change.from.empty()) {
        write_line("update", entry, entry.id, change.from, true);
        write_line("create", entry, change.from_parent, change.from, false);
      }
      return write_line("create", entry, change.parent, entry.path, false);
  }
}

void RecordWriter::end(HistoryId history) {
  if (seq_ == first_seq_ && merged_) {
    // An empty tree needs a record too, or nothing would tell it from the output of a command that failed.
    seq_ = --first_seq_;
    JsonWriter json = start_line("update", root_node, root_node);
    print_line(json);
  }
  if (seq_ == first_seq_) return;
  history_ = history;
  if (line_end_.empty()) return;
  line_end_ = history ? concat(",\"reaches\":\"", StreamPosition{seq_ - 1, history}.str(), '"') : "";
  line_end_ += ",\"more\":false}\n";
}

void RecordWriter::finish() {
  output_.write(line_end_);
  line_end_.clear();
}

void RecordWriter::write_merged(const Scan& scan, uint64_t txn, StreamPosition last) {
  // The numbers end where the long stream's do, so that its later records follow without a gap.
  uint64_t count = 0;
  IdSet<NodeId> met;
  IdSet<NodeId> with_several_names;
  scan([&](const Entry& entry) {
    count += entry.attributes.linked && !met.insert(entry.id) && with_several_names.insert(entry.id) ? 2 : 1;
  });
  begin(txn, std::max(last.seq, count) - count + 1, true);
  met.clear();
  ParentFinder parents;
  scan([&](const Entry& entry) {
    const bool is_shared = entry.attributes.linked && with_several_names.contains(entry.id);
    if (is_shared && met.insert(entry.id)) write_line("create", entry, entry.id, entry.path, true);
    write_line("create", entry, parents.parent_of_next(entry), entry.path, !is_shared);
  });
  end(last.history);
}

NodeId ParentFinder::parent_of_next(const Entry& entry) {
  // A sibling such as "a.b" comes between "a" and "a/b", so a directory stays until the paths have passed
  // "a/".
  const auto is_passed = [&](const std::string& directory) {
    return !entry.path.starts_with(directory) ||
           static_cast<unsigned char>(entry.path[directory.size()]) > '/';
  };
  while (!open_.empty() && is_passed(open_.back().first)) open_.pop_back();
  const std::string_view parent = parent_of(entry.path);
  const auto found = std::find_if(open_.rbegin(), open_.rend(),
                                  [&](const auto& directory) { return directory.first == parent; });
  const NodeId id = parent.empty() ? root_node : found != open_.rend() ? found->second : NodeId{};
  if (id && entry.is_directory()) open_.emplace_back(entry.path, entry.id);
  return id;
}

}  // namespace sf
