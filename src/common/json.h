#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "common/clock.h"
#include "common/codec.h"
#include "common/names.h"

// Defines encode and decode for a struct that has GPUGATE_FIELDS, or a vector of them.
// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot be put in parentheses
#define GPUGATE_CODEC(T)                   \
    template std::string encode(const T&); \
    template T decode<T>(std::string_view);
// NOLINTEND(bugprone-macro-parentheses)

namespace gpugate {

using Json = nlohmann::ordered_json;

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Args>
inline constexpr bool is_a<Template<Args...>, Template> = true;

// Takes the first name off a list such as "a, b, c".
inline std::string next_field(std::string_view& names) {
    const size_t end = std::min(names.find(','), names.size());
    std::string field(trim(names.substr(0, end)));
    names.remove_prefix(std::min(end + 1, names.size()));
    return field;
}

template <class T>
Json as_json(const T& value) {
    if constexpr (Named<T>) {
        return std::string(name(value));
    } else if constexpr (std::is_same_v<T, Seconds>) {
        return std::round(value.count() * 1e9) / 1e9;
    } else if constexpr (is_a<T, std::optional>) {
        return value ? as_json(*value) : Json();
    } else if constexpr (is_a<T, std::vector>) {
        Json array = Json::array();
        for (const auto& item : value) array.push_back(as_json(item));
        return array;
    } else if constexpr (is_a<T, std::map>) {
        Json object = Json::object();
        for (const auto& [key, item] : value) object[key] = as_json(item);
        return object;
    } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
        return value;
    } else {
        Json object = Json::object();
        if constexpr (!std::is_empty_v<T>)
            value.fields([&](std::string_view names, const auto&... members) {
                ((object[next_field(names)] = as_json(members)), ...);
            });
        return object;
    }
}

template <class T>
void read_json(const Json& json, T& value) {
    if constexpr (Named<T>) {
        value = parse_name<T>(json.get_ref<const std::string&>());
    } else if constexpr (std::is_same_v<T, Seconds>) {
        value = Seconds(json.get<double>());
    } else if constexpr (is_a<T, std::optional>) {
        value.reset();
        if (!json.is_null()) read_json(json, value.emplace());
    } else if constexpr (is_a<T, std::vector>) {
        value.clear();
        for (const auto& item : json.get_ref<const Json::array_t&>()) read_json(item, value.emplace_back());
    } else if constexpr (is_a<T, std::map>) {
        for (const auto& [key, item] : json.get_ref<const Json::object_t&>()) read_json(item, value[key]);
    } else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
        const bool fits = json.is_number_unsigned()
                              ? std::in_range<T>(json.get<std::uint64_t>())
                              : json.is_number_integer() && std::in_range<T>(json.get<std::int64_t>());
        if (!fits) throw Error("expected a whole number in range");
        value = json.get<T>();
    } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
        value = json.get<T>();
    } else {
        if (!json.is_object()) throw Error("expected an object");
        [[maybe_unused]] const auto read_member = [&](const std::string& field, auto& member) {
            if (const auto found = json.find(field); found != json.end()) read_json(*found, member);
        };
        if constexpr (!std::is_empty_v<T>)
            value.fields(
                [&](std::string_view names, auto&... members) { (read_member(next_field(names), members), ...); });
    }
}

// Bytes that are not UTF-8, as a process name may hold, become replacement characters.
inline std::string dump(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

// Copying a value recurses, so nesting is bounded before anything is built from it.
inline Json parse_json(std::string_view text) {
    return Json::parse(text, [](int depth, Json::parse_event_t, const Json&) {
        if (depth > 32) throw Error("bad JSON: nested too deeply");
        return true;
    });
}

template <class T>
std::string encode(const T& value) {
    return dump(as_json(value));
}

template <class T>
T decode(std::string_view json) {
    T value{};
    try {
        read_json(parse_json(json), value);
    } catch (const Json::exception& error) {
        throw Error("bad JSON: {}", printable(error.what(), 200));
    }
    return value;
}

}  // namespace gpugate
