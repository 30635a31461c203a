"""What a saved model remembers about the table that it came from."""

from fewlabel._stored import fitted
from fewlabel._target.label_style import ClassStyle, QuantityStyle


@fitted("Origin")
class Origin:
    """Lets `fewlabel predict` name and spell its column as the labels were."""

    target: str
    style: ClassStyle | QuantityStyle
    typed_as_text: bool  # the labels came from CSV or TSV, and so go into one without escaping
