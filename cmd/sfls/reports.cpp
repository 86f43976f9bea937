#include "sfls/reports.hpp"

#include "base/quoting.hpp"
#include "cli/values.hpp"
#include "format/entry_json.hpp"
#include "read/inventory.hpp"
#include "tree/difference.hpp"
#include "tree/history.hpp"
#include "tree/path_history.hpp"

namespace sf {
namespace {

std::string time_text(int64_t seconds) {
  std::string text;
  append_time(text, seconds);
  return text;
}

void add_authorship(JsonWriter& json, const TxnSummary& summary) {
  if (summary.author.txn) json.text("user", summary.author.user).text("host", summary.author.host);
  if (!summary.info.message().empty()) json.text("message", summary.info.message());
}

/// Two columns, each after a tab.
std::string authorship_text(const TxnSummary& summary) {
  const Author& author = summary.author;
  return concat('\t', author.txn ? printable(concat(author.user, '@', author.host)) : "", '\t',
                printable(summary.info.message()));
}

}  // namespace

void print_stats(const Version& version, Console& console) {
  const StoreTotals totals = count_totals(version);
  const std::vector<AggregateUsage> all = list_aggregate_usage(version.store());
  const auto sum = [&](auto part) {
    uint64_t total = 0;
    for (const AggregateUsage& usage : all) total += std::invoke(part, usage);
    return total;
  };
  const std::vector<std::pair<std::string_view, uint64_t>> rows{
      {"format", totals.format},
      {"txn", version.txn().value},
      {"files", totals.files},
      {"directories", totals.directories},
      {"other_entries", totals.other_entries},
      {"bytes", totals.bytes},
      {"aggregates", all.size()},
      {"chunks", sum(&AggregateUsage::chunks)},
      {"stored_bytes", sum([](const AggregateUsage& usage) { return usage.info.size; })},
      {"held_bytes", sum(&AggregateUsage::held)},
      {"dead_bytes", sum(&AggregateUsage::dead)},
      {"bundle_bytes", totals.bundle_bytes},
      {"tags", list_tags(version.store()).size()},
      {"keep_seconds", totals.retention.keep_seconds},
      {"oldest_txn", totals.retention.horizon.value},
      {"last_commit", version.txn() ? summarize_txn(version.store(), version.txn()).info.time : 0},
      {"pending_files", totals.pending_files},
      {"pending_bytes", totals.pending_bytes},
      {"pending_purge", totals.has_pending_purge ? 1 : 0}};
  const std::string id = to_hex(bytes_of(version.store().id()));
  const std::string& location = version.store().storage().location();
  if (console.json) {
    return console.object([&](JsonWriter& json) {
      json.text("store", id).text("data", location);
      for (const auto& [name, value] : rows) json.number(name, value);
    });
  }
  const auto label = [](std::string_view name) { return std::string{name}.append(15 - name.size(), ' '); };
  console.line(label("store"), id);
  console.line(label("data"), console.shown(location));
  for (const auto& [name, value] : rows)
    console.line(label(name), value,
                 name.ends_with("bytes") && value >= KiB ? concat(" (", human_size(value), ')')
                 : name == "last_commit" && value > 0
                     ? concat(" (", time_text(static_cast<int64_t>(value)), ')')
                     : "");
}

void print_aggregates(Store& store, Console& console) {
  if (!console.json && console.out().is_terminal())
    console.line("id\tpath\t\t\tsize\tchunks\theld\tdead\tdead share");
  for (const AggregateUsage& usage : list_aggregate_usage(store)) {
    const AggregateInfo& info = usage.info;
    if (console.json) {
      console.object([&](JsonWriter& json) {
        json.number("id", info.id)
            .text("path", aggregate_name(info.id))
            .number("size", info.size)
            .number("chunks", usage.chunks);
        json.number("held_bytes", usage.held())
            .number("dead_bytes", usage.dead())
            .decimal("dead_share", usage.dead_share());
        json.boolean("large", info.large).text("storage_id", info.storage_id);
      });
    } else {
      console.line(info.id, '\t', aggregate_name(info.id), '\t', info.size, '\t', usage.chunks, '\t',
                   usage.held(), '\t', usage.dead(), '\t', with_decimals(usage.dead_share(), 2));
    }
  }
}

void print_tags(Store& store, Console& console) {
  for (const Tag& tag : list_tags(store)) {
    const int64_t time = summarize_txn(store, tag.txn).info.time;
    if (console.json) {
      console.object(
          [&](JsonWriter& json) { json.text("tag", tag.name).number("txn", tag.txn).number("time", time); });
    } else {
      console.line(console.shown(tag.name), '\t', tag.txn, '\t', time_text(time));
    }
  }
}

void print_transactions(const Version& version, Console& console) {
  Store& store = version.store();
  for (TxnId txn{1}; txn <= version.txn(); txn.take()) {
    const TxnSummary summary = summarize_txn(store, txn);
    const TxnInfo& info = summary.info;
    if (console.json) {
      console.object([&](JsonWriter& json) {
        json.number("txn", txn)
            .number("time", info.time)
            .text("action", info.verb())
            .number("first_seq", info.first_seq);
        add_authorship(json.number("records", summary.records).boolean("expired", !summary.is_whole),
                       summary);
      });
    } else {
      console.line(txn, '\t', time_text(info.time), '\t', console.shown(info.verb()), '\t', summary.records,
                   summary.is_whole ? "\t" : "\texpired", authorship_text(summary));
    }
  }
}

void print_changes(const Version& version, const std::string& path, bool long_form, Console& console) {
  TxnSummary summary;
  scan_path_history(version, path, [&](const PathChange& change) {
    if (change.txn != summary.info.id) summary = summarize_txn(version.store(), change.txn);
    const Entry& entry = change.entry;
    if (console.json) {
      return console.object([&](JsonWriter& json) {
        write_attributes(json.number("txn", change.txn)
                             .number("time", summary.info.time)
                             .text("change", change.kind)
                             .text("path", entry.path),
                         entry);
        add_authorship(change.from.empty() ? json : json.text("from", change.from), summary);
      });
    }
    const bool has_author = long_form || console.out().is_terminal();
    const std::string from =
        has_author || !change.from.empty() ? concat('\t', console.shown(change.from)) : "";
    console.line(change.txn, '\t', time_text(summary.info.time), '\t', change.kind, '\t', entry.size, '\t',
                 console.shown(entry.path), from, has_author ? authorship_text(summary) : "");
  });
  if (!summary.info.id && !path.empty()) throw no_such_entry();
}

void print_difference(const Version& before, const Reader& after, const EntryFilter& filter,
                      bool content_only, Console& console) {
  scan_difference(before, after, [&](const std::optional<Entry>& old, const std::optional<Entry>& now) {
    if (!(old && filter.accepts(*old)) && !(now && filter.accepts(*now))) return;
    try {
      if (content_only && old && now && after.have_same_content(*old, *now)) return;
    } catch (const DamageError& error) {
      console.damaged(now.value().path, error.what());
    }
    const Entry& entry = now ? *now : old.value();
    const std::string_view change = !old ? "added" : now ? "modified" : "deleted";
    if (!console.json)
      return console.line(static_cast<char>(std::toupper(change[0])), '\t', console.shown(entry.path));
    console.object([&](JsonWriter& json) {
      write_attributes(json.text("change", change).text("path", entry.path), entry);
    });
  });
}

}  // namespace sf
