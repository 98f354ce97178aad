"""Column names that say what a column holds."""

import re

LABELS = {"label", "labels", "class", "target", "category", "species", "digit", "outcome"}
LABELS |= {"标签", "类别"}
OUTCOMES = {"survived", "survival", "churn", "churned", "exited", "attrition", "diagnosis"}
ID = re.compile(
    r"(?i:unnamed: ?\d+(\.\d+)?|index|level_0|row|#|(.*[ _.-])?(uu)?id|id[ _].*|编号|序号)"
    r"|.*[a-z]I[dD]"
)
CODE = re.compile(r"(?i:(.*[ _.-])?(no|nr|code|key)\.?|.*(number|name|phone))")
POSTAL_CODE = re.compile(r"(?i:(.*[ _.-])?(zip|plz|cep|(zip|post|postal|pin)[ _.-]?code)|邮编)")
PIXEL = re.compile(r"(pixel|pix|px|p)?[ _.]?\d+([x_]\d+)?", re.IGNORECASE)
