"""Verifying a model: CTL, specification patterns, SMV, diagnosability and cut sets.

After Pecheur and Simmons, "From Livingstone to SMV: formal verification for autonomous
spacecrafts" (2000).
"""

from stethos._base.options import call_package_as
from stethos.verify.command import verify, verify_model
from stethos.verify.result import Judgement, Verification
from stethos.verify.verifier import Verifier

__all__ = ["Judgement", "Verification", "Verifier", "verify", "verify_model"]

call_package_as(__name__, "stethos.verify:verify")
