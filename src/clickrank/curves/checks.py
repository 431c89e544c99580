from clickrank.errors import check_count, check_number

__all__ = ["check_count", "check_number"]
