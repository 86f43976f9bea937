#include "stream/record.hpp"

#include <bit>

#include "base/entry_path.hpp"
#include "format/entry_json.hpp"

namespace sf {
namespace {

/// Larger integers do not survive the JSON tools that use doubles.
constexpr int64_t largest_id = (int64_t{1} << 53) - 1;

uint64_t required(const JsonObject& json, std::string_view key, int64_t lowest) {
  if (const auto number = json.integer(key, lowest, largest_id)) return *number;
  throw Error{"\"", key, "\" is missing"};
}

StreamOp parse_op(const std::string& name) {
  constexpr std::array<std::pair<std::string_view, StreamOp>, 6> ops{{{"create", StreamOp::create},
                                                                      {"update", StreamOp::update},
                                                                      {"move", StreamOp::move},
                                                                      {"delete", StreamOp::remove},
                                                                      {"link", StreamOp::link},
                                                                      {"unlink", StreamOp::remove}}};
  for (const auto& [known, op] : ops) {
    if (known == name) return op;
  }
  throw Error{"\"op\" must be create, update, move, delete, link or unlink"};
}

std::string parse_name(const JsonObject& json, std::string_view key) {
  std::optional<std::string> name = json.text(key);
  if (name && !is_valid_name(*name))
    throw Error{"\"", key, "\" cannot be empty, \".\" or \"..\", or hold a slash or a NUL"};
  return name ? std::move(*name) : "";
}

std::string parse_xattrs(const std::vector<JsonObject>& list) {
  Xattrs xattrs;
  for (const JsonObject& item : list) {
    const auto& [name, value] =
        xattrs.emplace_back(item.text("name").value_or(""), item.text("value").value_or(""));
    if (name.empty() || name.contains('\0')) throw Error{"an extended attribute needs a \"name\""};
  }
  std::string encoded = encode_xattrs(std::move(xattrs));
  if (encoded.size() > MiB) throw Error{"the extended attributes are over the limit of 1 MiB"};
  return encoded;
}

void parse_attributes(const JsonObject& json, StreamRecord& record) {
  Entry& entry = record.values;
  const auto take = [&](StreamRecord::Given bit, std::string_view key, auto& field, int64_t lowest,
                        int64_t highest) {
    const auto number = json.integer(key, lowest, highest);
    if (!number) return;
    field = static_cast<std::remove_reference_t<decltype(field)>>(*number);
    record.given |= bit;
  };
  take(StreamRecord::mode, "mode", entry.attributes.mode, 0, 07777);
  take(StreamRecord::uid, "uid", entry.attributes.uid, 0, UINT32_MAX);
  take(StreamRecord::gid, "gid", entry.attributes.gid, 0, UINT32_MAX);
  take(StreamRecord::size, "size", entry.size, 0, INT64_MAX);
  take(StreamRecord::mtime, "mtime", entry.mtime.seconds, INT64_MIN, INT64_MAX);
  entry.mtime.nanoseconds = static_cast<uint32_t>(json.integer("mtime_ns", 0, 999'999'999).value_or(0));
  if (const auto type = json.text("type")) {
    if (type_of_name(*type) == 0)
      throw Error{"\"type\" must be file, directory, symlink, fifo, socket, char or block"};
    entry.attributes.mode |= type_of_name(*type);
    record.given |= StreamRecord::type;
  }
  if (auto target = entry.is_file() ? std::nullopt : json.text("target")) {
    if (target->empty() || target->contains('\0')) throw Error{"\"target\" cannot be empty or hold a NUL"};
    check_path_length(*target);
    record.link_target = std::move(*target);
    record.given |= StreamRecord::target;
  }
  if (entry.is_device()) {
    entry.set_device(json.integer("major", 0, UINT32_MAX).value_or(0),
                     json.integer("minor", 0, UINT32_MAX).value_or(0));
    record.given |= StreamRecord::device;
  }
  const auto xattrs = json.objects("xattrs");
  if (xattrs) entry.attributes.xattrs = parse_xattrs(*xattrs);
  // A record with a type is a node's whole state, so it need not list no attributes.
  if (xattrs || (record.given & StreamRecord::type) != 0) record.given |= StreamRecord::xattrs;
}

Layout parse_layout(const JsonObject& json) {
  Layout layout;
  const std::string kind = json.text("kind").value_or("");
  if (kind == "file") {
    layout.kind = Layout::Kind::file;
    layout.identity = json.integer("identity").value_or(0);
    layout.stamp = static_cast<uint32_t>(json.integer("stamp", 0, UINT32_MAX).value_or(0));
  } else if (kind == "object") {
    layout.kind = Layout::Kind::object;
    layout.etag = json.text("etag").value_or("").substr(0, KiB);
  } else if (kind == "store") {
    layout.kind = Layout::Kind::store;
    const std::string store = json.text("store").value_or("");
    if (std::from_chars(store.data(), store.data() + store.size(), layout.store, 16).ec != std::errc{})
      throw Error{"the layout names no store"};
    layout.chunk.value = json.integer("chunk").value_or(0);
    layout.checksum = static_cast<uint32_t>(json.integer("checksum", 0, UINT32_MAX).value_or(0));
    layout.extents.value = layout.chunk ? 0 : json.integer("extents").value_or(0);
  } else {
    throw Error{"the layout's \"kind\" must be store, file or object"};
  }
  return layout;
}

/// A script that has renumbered the records has made a stream of its own, of which the key says nothing.
std::optional<HistoryId> parse_history(const JsonObject& json, std::string_view key, uint64_t seq) {
  const std::optional<std::string> text = json.text(key);
  const std::optional<StreamPosition> position = text ? StreamPosition::parse(*text) : std::nullopt;
  return position && position->seq == seq ? std::optional{position->history} : std::nullopt;
}

}  // namespace

StreamRecord StreamRecord::parse(const JsonObject& json) {
  StreamRecord record{.seq = required(json, "seq", 0),
                      .txn = required(json, "txn", 0),
                      .op = parse_op(json.text("op").value_or("")),
                      .id = {required(json, "id", 1)},
                      .parent = {required(json, "parent", 1)},
                      .name = parse_name(json, "name"),
                      .merged = json.boolean("merged").value_or(false)};
  if (record.op == StreamOp::move) {
    record.from_parent.value = json.integer("from_parent", 1).value_or(0);
    record.from_name = parse_name(json, "from_name");
  }
  if (const auto more = json.boolean("more")) record.more = *more ? More::yes : More::no;
  record.prior_history = parse_history(json, "follows", record.seq - 1);
  if (record.more != More::yes)
    record.history = parse_history(json, "reaches", record.seq).value_or(HistoryId{});
  parse_attributes(json, record);
  if (record.is_placeholder() && (!record.merged || record.op != StreamOp::update || record.given != 0))
    throw Error{"node 1 is the root, which cannot be changed"};
  if (const auto layout = json.object("layout")) record.layout = parse_layout(*layout);
  record.layout.node = record.id;
  record.layout.mtime = record.values.mtime;
  return record;
}

void StreamRecord::apply_to(Entry& entry) const {
  const Attributes& from = values.attributes;
  if ((given & mode) != 0) entry.attributes.mode = entry.type() | values.permissions();
  if ((given & uid) != 0) entry.attributes.uid = from.uid;
  if ((given & gid) != 0) entry.attributes.gid = from.gid;
  if ((given & xattrs) != 0) entry.attributes.xattrs = from.xattrs;
  if ((given & device) != 0) entry.attributes.device = from.device;
  if ((given & mtime) != 0) entry.mtime = values.mtime;
  if ((given & size) != 0 && entry.is_file()) entry.size = values.size;
  if ((given & target) != 0 && entry.is_symlink()) entry.set_target(link_target);
}

void write_layout(JsonWriter& json, const Layout& layout) {
  if (layout.kind == Layout::Kind::file) {
    json.word("kind", "file").number("identity", layout.identity);
    if (layout.stamp != 0) json.number("stamp", layout.stamp);
  } else if (layout.kind == Layout::Kind::object) {
    json.word("kind", "object").text("etag", layout.etag);
  } else {
    thread_local std::pair<uint64_t, std::string> store;
    if (store.second.empty() || store.first != layout.store)
      store = {layout.store, to_hex(bytes_of(std::byteswap(layout.store)))};
    json.word("kind", "store").word("store", store.second);
    if (layout.chunk) json.number("chunk", layout.chunk);
    if (layout.extents) json.number("extents", layout.extents);
    if (layout.chunk || layout.checksum != 0) json.number("checksum", layout.checksum);
  }
}

}  // namespace sf
