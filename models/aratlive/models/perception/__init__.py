"""From pictures to the patient's body and hand landmarks in each view."""
