"""The parts of a model card that only a person can write."""

from pydantic import Field

from tabsra.config.base import Section, Text


class CardText(Section):
    """The card prints each titled entry, or lists it as open."""

    purpose: Text = Field("", title="Purpose")
    """What the model is for, and for whom."""
    owner: Text = Field("", title="Owner")
    """The person or team that answers for the model."""
    permitted_use: Text = Field("", title="Permitted use and risk tier")
    """Where the model may and may not be used, its risk tier, and its expected lifetime."""
    data_origin: Text = Field("", title="Origin of the data")
    """Where the rows come from, whom they represent, and the legal basis for using them."""
    outcome_definition: Text = Field("", title="Definition of the outcome")
    """What counts as the outcome, and over what horizon."""
    inputs_confirmed_by: Text = Field("", title="Inputs known at decision time")
    """Who confirms that every input is known when the decision is made."""
    rationale: Text = Field("", title="Design choices")
    """Why this model, these inputs and these measures suit the use; assumptions; trade-offs."""
    oversight: Text = Field("", title="Human oversight")
    """Who can question, override or stop a decision, and how an applicant appeals."""
    risks: Text = Field("", title="Risks and safeguards")
    """Known risks, security measures, the fallback, and the residual risk that is accepted."""
    monitoring_plan: Text = Field("", title="Monitoring and change")
    """How often the model is checked, who responds, and which changes count as substantial."""
    standards: Text = Field("", title="Standards and declarations")
    """Standards that were applied, and where any declaration of conformity is kept."""
    logo: Text = ""
    """An SVG, PNG or JPEG file for the head of page one."""
    templates: Text = ""
    """A folder whose templates replace the built-in ones of the same name."""
    certificate: Text = ""
    """A PKCS #12 file that signs each PDF. Its password is read from TABSRA_CERT_PASSWORD."""
