#include "host/kernel_log.h"

#include "unit.h"

using namespace gpugate;

TEST(every_form_of_xid_line_is_read_and_classed) {
    const auto rows = unit::read_table("xid_lines.tsv");
    EXPECT(rows.size() == 29);
    for (const auto& row : rows) {
        LogDigest digest;
        digest.add(row.at(0));
        std::string reading = "- - none";
        if (!digest.xids.empty()) {
            const Xid& xid = digest.xids[0].xid;
            const bool informs = xid.kind == XidClass::ignore || xid.kind == XidClass::suspect;
            reading = fmt::format("{} {} {}", xid.code.empty() ? "-" : xid.code, xid.pci_bus_id,
                                  informs ? "info" : name(xid.kind));
        }
        EXPECT_TEXT(row[0] + ": " + reading,
                    row[0] + ": " + lower(fmt::format("{} {} {}", row.at(1), row.at(2), row.at(3))));
    }
}

TEST(a_process_name_cannot_change_an_xids_class) {
    const auto kind = [](const std::string& rest) {
        return parse_xid("NVRM: Xid (PCI:0000:01:00): " + rest).value().kind;
    };
    EXPECT(kind("145, pid=1, name=x Fatal x, RLW Nonfatal XC1") == XidClass::suspect);
    EXPECT(kind("145, pid=1, name=x Nonfatal x, RLW Fatal XC1") == XidClass::hardware);
    EXPECT(kind("154, pid=1, name= to 0x2 Reboot, action changed from 0x1 (GPU Reset Required) to 0x0 (None)") ==
           XidClass::ignore);
}

TEST(records_behind_the_cursor_are_not_counted_again) {
    const std::string xid = ",9,-;NVRM: Xid (PCI:0000:01:00): 79, gone\n SUBSYSTEM=pci\n";
    const Path root = unit::write_file("dev/kmsg", "4,7" + xid).parent_path().parent_path();
    LogDigest digest;
    KernelLog(root).read_into(digest);
    unit::write_file("dev/kmsg", "4,7" + xid + "4,8" + xid);
    KernelLog log(root);
    log.read_into(digest);
    EXPECT(digest.cursor == 8U && digest.xids.size() == 1 && digest.xids[0].count == 2 && !log.gap());
}
