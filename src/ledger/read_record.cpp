#include <algorithm>
#include <charconv>

#include "ledger/json_cursor.h"
#include "ledger/old_reports.h"
#include "ledger/run_record.h"

namespace gpugate {
namespace {

// The names of a struct's GPUGATE_FIELDS, split once.
template <class T>
const std::vector<std::string>& field_names() {
    static const std::vector<std::string> names = [] {
        std::vector<std::string> all;
        T().fields([&](std::string_view list, const auto&...) {
            for (auto& field : split(list, ",")) all.push_back(std::move(field));
        });
        return all;
    }();
    return names;
}

struct Reader {
    JsonCursor cursor;

    template <class T>
    void read(std::optional<T>& value) {
        value.reset();
        if (!cursor.take("null")) read(value.emplace());
    }
    template <class T>
    void read(std::vector<T>& items) {
        items.clear();
        cursor.each_item([&] { read(items.emplace_back()); });
    }
    template <class T>
    void read(std::map<std::string, T>& items) {
        cursor.each_member([&](std::string_view key) { read(items[std::string(key)]); });
    }
    void read(std::string& text) { text = cursor.string(); }
    void read(bool& value) {
        value = cursor.take("true");
        if (!value && !cursor.take("false")) cursor.reject("true or false");
    }
    void read(Seconds& time) {
        double count = 0;
        read(count);
        time = Seconds(count);
    }
    template <class T>
    void read(T& value) {
        if constexpr (Named<T>) {
            value = parse_name<T>(cursor.string());
        } else if constexpr (std::is_arithmetic_v<T>) {
            const std::string_view digits = cursor.number();
            const auto [end, problem] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
            if (problem != std::errc{} || end != digits.data() + digits.size()) cursor.reject("a number in range");
        } else {
            read_struct(value);
        }
    }

    template <class T>
    void read_struct(T& value) {
        const std::vector<std::string>& names = field_names<T>();
        size_t next = 0;
        cursor.each_member([&](std::string_view key) {
            // Fields nearly always come in the order in which they were written.
            const size_t wanted = next < names.size() && names[next] == key
                                      ? next
                                      : static_cast<size_t>(std::ranges::find(names, key) - names.begin());
            if (wanted == names.size()) return cursor.skip_value();
            next = wanted + 1;
            size_t position = 0;
            value.fields(
                [&](const char*, auto&... members) { ((position++ == wanted ? read(members) : void()), ...); });
        });
    }
};

void require_known_schema(const RunRecord& record) {
    if (record.schema > Report().schema)
        throw Error("its schema {} is newer than this gpugate's {}", record.schema, Report().schema);
}

}  // namespace

RunRecord read_record(std::string_view json) {
    RunRecord record;
    Reader reader{JsonCursor(json)};
    try {
        reader.read(record);
        reader.cursor.expect_end();
    } catch (const Error&) {
        require_known_schema(record);
        throw;
    }
    require_known_schema(record);
    constexpr double year_9999 = 253'370'764'800;
    if (record.id.empty() || record.node.empty() || record.time <= 0 || record.time > year_9999)
        throw Error("not a run of gpugate: it needs an id, a node and a time");
    for (const Figures& figures : record.figures)
        if (figures.team < 0 || figures.gpus.size() != figures.values.size() * static_cast<size_t>(figures.team))
            throw Error("the figures of {} do not fit their GPUs", printable(figures.check, 40));
    if (!record.checks.empty()) return record;
    for (Result& result : record.results) recover_variants(result);
    return fold(record, record.report_only);
}

}  // namespace gpugate
