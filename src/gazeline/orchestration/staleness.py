"""A program that ends with status 0 only if DVC finds every stage up to date."""

import sys

from gazeline.orchestration.dvc_stages import is_up_to_date

if __name__ == "__main__":
    sys.exit(0 if is_up_to_date() else 1)
