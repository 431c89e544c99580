"""What was read: the roles, the features, and what was left out."""

from clickrank.log.reading import Reading, counted
from clickrank.report.blocks import Block, Folded, Heading, Notes, Paragraph, Section, Table
from clickrank.report.words import joined

NAMED = 3  # columns that a finding names


def reading_section(reading: Reading) -> Section:
    blocks: list[Block] = [Paragraph(size(reading)), Table(("Role", "Column"), list(reading.roles.items()), labels=2)]
    if reading.notes:
        blocks.append(Notes(reading.notes))
    blocks += [Heading("Features"), Paragraph(f"The log has {feature_count(reading)}.")]
    if reading.features:
        blocks.append(Folded("Every feature", [Table(("Column", "Kind"), list(reading.features.items()), labels=2)]))
    findings = [size(reading)]
    if reading.left_out:
        blocks += [Heading("Columns left out"), left_out(reading)]
        findings.append(_left_out_finding(reading))
    if reading.dropped:
        blocks += [Heading("Rows dropped"), dropped(reading)]
        reasons = joined([f"{rows:,} ({reason})" for reason, rows in reading.dropped.items()])
        findings.append(f"Rows dropped: {reasons}.")
    return Section("What was read", findings, blocks)


def size(reading: Reading) -> str:
    counts = reading.counts
    sentence = f"The log has {counted(counts['rows'], 'row')}"
    if "list_id" in reading.roles:
        sentence += f" in {counted(counts['lists'], 'list')}"
    if counts.get("randomized_lists"):
        sentence += f" ({counts['randomized_lists']:,} shuffled)"
    events = [counted(counts[f"{noun}s"], noun) for noun in ("click", "purchase") if f"{noun}s" in counts]
    if counts.get("pinned"):
        events.append(counted(counts["pinned"], "pinned row"))
    return f"{sentence}, with {joined(events)}." if events else f"{sentence}."


def feature_count(reading: Reading) -> str:
    if not reading.features:
        return "no features"
    categorical = list(reading.features.values()).count("categorical")
    return counted(len(reading.features), "feature") + (f" ({categorical:,} categorical)" if categorical else "")


def left_out(reading: Reading) -> Table:
    """A row for each reason."""
    columns: dict[str, list[str]] = {}
    for column, reason in reading.left_out.items():
        columns.setdefault(reason, []).append(column)
    return Table(("Left out", "Why"), [(", ".join(names), reason) for reason, names in columns.items()], labels=2)


def _left_out_finding(reading: Reading) -> str:
    if len(reading.left_out) > 1:
        return f"Left out of the features: {joined(list(reading.left_out), NAMED)}. The last section says why."
    [(column, reason)] = reading.left_out.items()
    return f"{column} is not used as a feature, since it {reason.rstrip('.')}."


def dropped(reading: Reading) -> Table:
    return Table(("Why dropped", "Rows"), [(reason, f"{rows:,}") for reason, rows in reading.dropped.items()])
