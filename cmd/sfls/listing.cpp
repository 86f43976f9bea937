#include "sfls/listing.hpp"

#include "base/id_set.hpp"
#include "base/quoting.hpp"
#include "cli/values.hpp"
#include "format/entry_json.hpp"
#include "io/accounts.hpp"
#include "tree/cursor.hpp"

namespace sf {

void Listing::emit(uint64_t key, uint32_t finer_key) {
  if (!console_.json) line_ += console_.nul_separated ? '\0' : '\n';
  if (style_.order == ListingStyle::Order::path) return console_.out().write(line_);
  std::string record;
  for (const uint64_t part : {~key, ~uint64_t{finer_key}, sorted_.count()}) append_sortable(record, part);
  sorted_.add(record += line_);
}

void Listing::finish() {
  while (const auto record = sorted_.next()) console_.out().write(record->substr(3 * sizeof(uint64_t)));
}

void Listing::describe(const Entry& entry) {
  append_mode(line_, entry.attributes.mode);
  const auto add_column = [&](const auto& value, size_t width) {
    const size_t start = (line_ += ' ').size();
    append(line_, value);
    if (line_.size() < start + width) line_.insert(start, start + width - line_.size(), ' ');
  };
  if (console_.out().is_terminal()) {
    add_column(printable(user_name(entry.attributes.uid)), 8);
    add_column(printable(group_name(entry.attributes.gid)), 8);
  } else {
    add_column(entry.attributes.uid, 5);
    add_column(entry.attributes.gid, 5);
  }
  style_.human ? add_column(human_size(entry.size), 11) : add_column(entry.size, 11);
  append_time(line_ += ' ', entry.mtime.seconds);
  (line_ += ' ') += console_.shown(entry.path);
  if (entry.is_symlink()) (line_ += " -> ") += console_.shown(entry.target());
}

void Listing::print(const Entry& entry) {
  if (!filter_.accepts(entry)) return;
  line_.clear();
  if (console_.json) {
    JsonWriter json{line_};
    write_attributes(json.text("path", entry.path).number("id", entry.id), entry);
    json.number("txn", entry.born).end_line();
  } else if (style_.long_form) {
    describe(entry);
  } else {
    line_ = console_.shown(entry.path);
  }
  constexpr uint64_t epoch = uint64_t{1} << 63;
  style_.order == ListingStyle::Order::time
      ? emit(epoch + static_cast<uint64_t>(entry.mtime.seconds), entry.mtime.nanoseconds)
      : emit(entry.size);
}

void Listing::visit(const Entry& top, Detail detail, const Version::Visit& each) const {
  if (Entry file = top; !top.is_directory()) return each(file);
  if (style_.recursive) return reader_.scan(PathRange::beneath(top.path), detail, each);
  reader_.scan_children(top.path, detail, each);
}

void Listing::list(const Entry& top) {
  const Detail shown = console_.json || style_.order != ListingStyle::Order::path ? Detail::all
                       : style_.long_form                                         ? Detail::listing
                                                                                  : Detail::path;
  visit(top, std::max(shown, filter_.detail()), [&](const Entry& entry) { print(entry); });
}

void Listing::sum_sizes(const Entry& top) {
  struct Sum {
    std::string path;
    uint64_t bytes = 0;
    uint64_t files = 0;
  };
  std::vector<Sum> open{{top.path}};
  const auto close = [&] {
    const Sum sum = std::move(open.back());
    open.pop_back();
    if (!open.empty())
      open.back() = {std::move(open.back().path), open.back().bytes + sum.bytes,
                     open.back().files + sum.files};
    if (open.size() > style_.depth.value_or(style_.recursive ? UINT64_MAX : 1)) return;
    const std::string_view path = sum.path.empty() ? std::string_view{"."} : sum.path;
    line_.clear();
    if (console_.json) {
      JsonWriter{line_}.text("path", path).number("bytes", sum.bytes).number("files", sum.files).end_line();
    } else {
      line_ = concat(size_text(sum.bytes), '\t', sum.files, '\t', console_.shown(path));
    }
    emit(sum.bytes);
  };
  IdSet<NodeId> counted_links;
  reader_.scan_tree(top, Detail::all, [&](const Entry& entry) {
    while (open.size() > 1 && !is_beneath(entry.path, open.back().path)) close();
    if (entry.is_directory() && entry.path != top.path) open.push_back({entry.path});
    if (!entry.is_file() || !filter_.accepts(entry)) return;
    ++open.back().files;
    if (!entry.attributes.linked || counted_links.insert(entry.id)) open.back().bytes += entry.size;
  });
  while (!open.empty()) close();
}

void Listing::draw_tree(const Entry& top) {
  struct Level {
    EntryCursor children;
    size_t indent;
  };
  const auto enter = [&](const Entry& directory, size_t indent) {
    return Level{
        EntryCursor::over_children(reader_, directory.path, std::max(Detail::listing, filter_.detail())),
        indent};
  };
  const auto next_shown = [&](EntryCursor& children) {
    Entry* entry = nullptr;
    while ((entry = children.peek()) != nullptr && !entry->is_directory() && !filter_.accepts(*entry))
      children.advance();
    return entry;
  };
  console_.line(top.path.empty() ? "." : console_.shown(top.path));
  std::string indent;
  for (std::deque<Level> levels{enter(top, 0)}; !levels.empty();) {
    Level& level = levels.back();
    Entry* next = next_shown(level.children);
    if (next == nullptr) {
      levels.pop_back();
      continue;
    }
    const Entry entry = std::move(*next);
    level.children.advance();
    const bool is_last = next_shown(level.children) == nullptr;
    indent.resize(level.indent);
    line_ = concat(indent, is_last ? "└── " : "├── ", console_.shown(name_of(entry.path)));
    if (entry.is_symlink()) (line_ += " -> ") += console_.shown(entry.target());
    console_.line(line_);
    if (entry.is_directory()) levels.push_back(enter(entry, (indent += is_last ? "    " : "│   ").size()));
  }
}

void Listing::print_location(const Entry& file, uint64_t offset, const ChunkLocation& location) {
  const std::string aggregate_path = aggregate_name(location.aggregate);
  if (!console_.json) {
    return console_.line(location.aggregate, '\t', aggregate_path, '\t', location.offset, '\t',
                         location.stored, '\t',
                         location.codec == Codec::solid ? concat("solid+", location.frame_offset)
                                                        : std::string{location.codec_name()},
                         '\t', location.dictionary, '\t', offset, '\t', console_.shown(file.path));
  }
  console_.object([&](JsonWriter& json) {
    location.write(json.text("path", file.path));
    json.text("aggregate_path", aggregate_path).number("file_offset", offset).number("size", location.length);
  });
}

void Listing::locate(const Entry& top) {
  visit(top, Detail::all, [&](const Entry& file) {
    if (!file.is_file() || !filter_.accepts(file)) return;
    if (file.attributes.origin) return console_.skipped(file.path, "is imported, and lies at its origin");
    try {
      reader_.locate(file, [&](uint64_t offset, const ChunkLocation& location) {
        print_location(file, offset, location);
      });
    } catch (const MissingError& error) {
      console_.damaged(file.path, error.what());
    }
  });
}

}  // namespace sf
